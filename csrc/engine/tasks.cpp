#include "engine/tasks.h"

#include <sys/resource.h>

#include "base/clock.h"

namespace batchmill {
namespace {

// Asking about page faults is a system call, which a batch this quick is spared.
constexpr int64_t kQuickerThanAnyDiskNs = 100'000;

void read_ahead(const std::vector<Needs::Extent>& extents) {
  for (const auto& [file, offset, size] : extents) file->map()->read_ahead(offset, size);
}

// Whether this thread has had to wait for a page since it last asked.
bool waited_for_disk() {
#ifdef RUSAGE_THREAD
  thread_local long faults = 0;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(faults, usage.ru_majflt) < usage.ru_majflt;
#else
  return false;
#endif
}

Batch fill(const Source& source, Rows rows, Inputs& inputs, const Batch::Sizes& expected) {
  Batch batch(source.schema(), count_rows(rows), expected);
  if (!rows.empty()) inputs.run([&] { source.fill(rows, inputs, batch.columns()); });
  batch.finish();
  return batch;
}

}  // namespace

Filled fill_batch(const Source& source, const PlannedStep& planned, const Batch::Sizes& expected,
                  bool from_disk) {
  const int64_t start = now_ns();
  Filled filled;
  try {
    const std::vector<Range> rows = planned.step.rows();
    if (from_disk && rows.size() > 1) {
      Needs needs(true);
      source.needs(rows, needs);
      read_ahead(needs.extents());
    }
    std::vector<const Inputs::Decoded*> decoded;
    decoded.reserve(planned.leases.size());
    for (const auto& lease : planned.leases) decoded.push_back(&lease->decoded);
    Inputs inputs(std::move(decoded), planned.prepared);
    filled.batch = fill(source, rows, inputs, expected);
    filled.decoded_on_the_spot = inputs.counts();
  } catch (const std::exception&) {
    filled.error = std::current_exception();
  }
  const int64_t elapsed = now_ns() - start;
  filled.waited_for_disk = elapsed > kQuickerThanAnyDiskNs && waited_for_disk();
  filled.ns = elapsed - filled.decoded_on_the_spot.ns;
  return filled;
}

Loaded run_load(Feed& feed, const Load& load) {
  const int64_t start = now_ns();
  try {
    read_ahead(load.extents);
    if (!load.wanted) return {};
    const Block block = load.wanted->block;
    std::shared_ptr<const Buffer> decoded;
    Inputs inputs;
    inputs.run(
        [&] { decoded = std::make_shared<Buffer>(block.store->decode(block.index, inputs)); });
    feed.offer(*load.wanted, decoded);
    return {decoded, {1, decoded->size(), now_ns() - start}};
  } catch (const std::exception&) {
    return {};
  }
}

Batch read_batch(const Source& source, Rows rows) {
  Inputs inputs;
  return fill(source, rows, inputs, {});
}

}  // namespace batchmill
