#include "engine/tasks.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "storage/bus_guard.h"

namespace batchmill {
namespace {

// While the data is in memory, a thread asks about its page faults only this often.
constexpr int64_t kBetweenFaultChecksNs = 10'000'000;

// A direct read starts with a tile of about this size, and doubles it while tiles are this quick.
constexpr uint64_t kFirstTileBytes = 16 << 20;
constexpr uint64_t kFirstTileRows = 4096;
constexpr int64_t kQuickTileNs = 10'000'000;

void read_ahead(const std::vector<Needs::Extent>& extents) {
  for (const auto& [file, offset, size] : extents) file->map()->read_ahead(offset, size);
}

// Whether this thread has had to wait for a page since it last asked.
bool waited_for_disk([[maybe_unused]] bool did_before) {
#ifdef RUSAGE_THREAD
  thread_local long faults = 0;
  thread_local int64_t due_ns = 0;
  if (!did_before && now_ns() < due_ns) return false;
  due_ns = now_ns() + kBetweenFaultChecksNs;
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return std::exchange(faults, usage.ru_majflt) < usage.ru_majflt;
#else
  return false;
#endif
}

template <typename Fill>
Batch make_batch(const Source& source, Rows rows, Inputs& inputs, const Batch::Sizes& expected,
                 const Fill& fill) {
  Batch batch(source.schema(), count_rows(rows));
  try {
    batch.reserve(expected);
    if (!rows.empty()) inputs.run([&] { fill(batch.columns()); });
    batch.finish();
  } catch (const std::bad_alloc&) {
    batch.throw_out_of_memory();
  }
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
      Needs needs(Needs::Detail::kExtents);
      source.needs(rows, needs);
      read_ahead(needs.extents());
    }
    std::vector<const Inputs::Decoded*> decoded;
    decoded.reserve(planned.leases.size());
    for (const auto& lease : planned.leases) decoded.push_back(&lease->decoded);
    Inputs inputs(std::move(decoded), planned.prepared);
    filled.batch = make_batch(source, rows, inputs, expected,
                              [&](Columns out) { source.fill(rows, inputs, out); });
    filled.decoded_on_the_spot = inputs.counts();
  } catch (const std::exception&) {
    filled.error = std::current_exception();
  }
  const int64_t elapsed = now_ns() - start;
  filled.waited_for_disk = waited_for_disk(from_disk);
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

Batch read_batch(const Source& source, Rows rows, const std::function<void()>& heed) {
  bus_guard::install();
  Inputs inputs;
  inputs.heed = heed;
  return make_batch(source, rows, inputs, {}, [&](Columns out) {
    // Tiles of scattered rows would decode the same blocks again; there, `inputs` heeds.
    if (!heed || (source.traits().compressed && !ascends(rows)))
      return source.fill(rows, inputs, out);
    const uint64_t row_bytes = dense_bytes(source.schema(), 1) + 1;
    uint64_t size = std::clamp<uint64_t>(kFirstTileBytes / row_bytes, 1, kFirstTileRows);
    for_each_tile(rows, size, [&](Rows tile) {
      const int64_t start = now_ns();
      source.fill(tile, inputs, out);
      heed();
      return now_ns() - start < kQuickTileNs ? size *= 2 : size;
    });
  });
}

}  // namespace batchmill
