// The part of Reader that keeps a disk busy ahead of the workers.

#include <algorithm>

#include "engine/reader.h"

namespace batchmill {
namespace {

// How far ahead of the consumer a disk is kept busy, and for how long after it was last needed.
constexpr uint64_t kAskAheadBytes = uint64_t{64} << 20;
constexpr uint64_t kStretchBytes = uint64_t{16} << 20;
constexpr size_t kColdSlots = 16;

}  // namespace

bool Reader::can_ask() const {
  // A long stretch is waited for, so it takes one thread and leaves the others to fill.
  return (disk_.cold_for > 0 || !disk_.probed) && !disk_.asking_in_order &&
         disk_.asked < ring_.size() && disk_.asked_bytes < kAskAheadBytes;
}

bool Reader::can_sweep() const {
  return disk_.cold_for > 0 && options_.cache_budget > 0 && !disk_.sweeping &&
         !disk_.sweep.finished();
}

void Reader::note(const Report& report) {
  if (report.went_to_disk) disk_.cold_for = kColdSlots;
}

// For a slot with leases, it asks for the windows that no earlier slot had. Steps that follow one
// another in the files are asked for together, as one long stretch.
void Reader::ask(Lock& lock) {
  std::vector<Slot*> slots{&ring_[disk_.asked++]};
  Slot& slot = *slots[0];
  // The consumer may already have been told that it can fill this one.
  if (disk_.asked == 1 && calls_back(slot)) return;
  std::vector<const Lease*> leases;
  for (const auto& lease : slot.planned.leases) {
    if (!std::exchange(lease->read_ahead, true)) leases.push_back(lease.get());
  }
  if (leases.empty() && !slot.planned.leases.empty()) return;
  const bool cold = disk_.cold_for > 0;
  disk_.cold_for -= cold ? 1 : 0;
  const bool in_order = leases.empty() && !feed_.order().options().shuffle;
  while (in_order && slots.size() * disk_.bytes_per_ask < kStretchBytes &&
         disk_.asked < ring_.size() && disk_.bytes_per_ask > 0 &&
         ring_[disk_.asked].planned.step.pool == slot.planned.step.pool) {
    slots.push_back(&ring_[disk_.asked++]);
  }
  for (Slot* each : slots) each->asking = true;
  disk_.probed = true;
  disk_.asking_in_order = in_order;
  dispatch();

  lock.unlock();
  std::vector<Range> rows;
  for (const Slot* each : slots) {
    if (leases.empty()) std::ranges::copy(each->planned.step.rows(), std::back_inserter(rows));
  }
  for (const Lease* lease : leases) {
    std::ranges::copy(lease->pass->rows_of_load(lease->number), std::back_inserter(rows));
  }
  const Asked asked = read_ahead(feed_.pool(slot.planned.step.pool), rows, cold);
  lock.lock();

  disk_.asking_in_order = false;
  disk_.bytes_per_ask = asked.bytes / slots.size();
  for (Slot* each : slots) {
    each->asking = false;
    each->asked_bytes = disk_.bytes_per_ask;
    disk_.asked_bytes += disk_.bytes_per_ask;
  }
  slot.counts += asked.counts;
  note(asked);
}

void Reader::sweep(Lock& lock) {
  disk_.sweeping = true;
  disk_.sweep_is_due = false;
  dispatch();
  lock.unlock();
  const Asked asked = disk_.sweep.advance();
  lock.lock();
  disk_.sweeping = false;
  stats_.loaded += asked.counts;
  note(asked);
}

}  // namespace batchmill
