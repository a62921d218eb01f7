#include "engine/tasks.h"

#include <random>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "order/random.h"
#include "storage/bus_guard.h"
#include "storage/disk_meter.h"

namespace batchmill {
namespace {

// A direct read starts with a tile of about this size, and doubles it while tiles are this quick.
constexpr uint64_t kFirstTileBytes = 16 << 20;
constexpr uint64_t kFirstTileRows = 4096;
constexpr int64_t kQuickTileNs = 10'000'000;

// Over a network, it doubles it while a tile fetches less than this.
constexpr uint64_t kRemoteTileBytes = 32 << 20;

// Fetches what the rows need and the inputs lack, in a round trip or two and not one for each row.
uint64_t fetch_rows(const Source& source, Rows rows, Inputs& inputs, bool has_first_round) {
  uint64_t bytes = 0;
  if (!has_first_round) {
    Needs needs(Needs::Detail::kExtents);
    source.needs(rows, needs);
    bytes += inputs.fetch(needs);
  }
  if (source.traits().refers) {
    Needs needs(inputs);
    source.needs(rows, needs);
    bytes += inputs.fetch(needs);
  }
  return bytes;
}

// Fetches what a whole window refers to, if that is no more than its share of the window.
const Fetches& referred_to(Lease& lease, const Source& source, const Order& order, Inputs& inputs) {
  const std::scoped_lock lock(lease.second_round);
  if (lease.referred) return *lease.referred;
  lease.referred.emplace();
  try {
    Needs needs(inputs);
    source.needs(lease.pass->rows_of_load(lease.number), needs);
    Fetches fetches(needs.extents());
    if (fetches.bytes() <= 2 * order.options().window_bytes / order.max_active()) {
      inputs.wait_for(fetches);
      lease.referred = std::move(fetches);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // Damage belongs to the batch that has the row.
  }
  return *lease.referred;
}

// Adds what other threads spend on the pieces to `helped`.
Inputs::Spread metered(const Setting& setting, Filled& helped) {
  return [&](size_t count, const std::function<void(size_t)>& piece) {
    helped.pieces = std::max(helped.pieces, count);
    std::mutex mutex;
    setting.spread(count, [&, owner = std::this_thread::get_id()](size_t number) {
      if (std::this_thread::get_id() == owner) return piece(number);
      const int64_t start = now_ns();
      DiskMeter disk(setting.cold);
      piece(number);
      const std::scoped_lock lock(mutex);
      helped.ns += now_ns() - start;
      helped.went_to_disk |= disk.read(helped.counts.fetched);
    });
  };
}

std::vector<uint64_t> fresh_draws(uint64_t count) {
  std::random_device entropy;
  const uint64_t key = (uint64_t{entropy()} << 32) | entropy();
  std::vector<uint64_t> keys(count);
  for (uint64_t i = 0; i < count; ++i) keys[i] = derive(key, i);
  return keys;
}

template <typename Fill>
Batch make_batch(const Source& source, Rows rows, Inputs& inputs, const Batch::Sizes& expected,
                 bool pinned, const Fill& fill) {
  Batch batch(source.schema(), count_rows(rows));
  try {
    batch.reserve(expected, pinned);
    if (!rows.empty()) inputs.run([&] { fill(batch.columns()); });
    batch.finish();
  } catch (const std::bad_alloc&) {
    batch.throw_out_of_memory();
  }
  return batch;
}

}  // namespace

Filled fill_batch(const Feed& feed, const PlannedStep& planned, const Batch::Sizes& expected,
                  const Setting& setting) {
  const int64_t start = now_ns();
  const Source& source = feed.pool(planned.step.pool);
  DiskMeter disk(setting.cold);
  Filled filled;
  Inputs inputs(setting.heed);
  try {
    inputs.prepared = planned.prepared;
    inputs.on_caller = setting.on_caller;
    for (const auto& lease : planned.leases) {
      inputs.use(lease->decoded);
      inputs.use(lease->fetches);
      inputs.prepared = inputs.prepared && lease->fetched;
    }
    const std::vector<Range> rows = planned.step.rows();
    const auto draws =
        source.traits().draws ? planned.step.draws(count_rows(rows)) : std::vector<uint64_t>();
    if (source.traits().in_pieces) inputs.spread = metered(setting, filled);
    filled.batch = make_batch(source, rows, inputs, expected, setting.pinned, [&](Columns out) {
      for (const auto& lease : planned.leases) {
        if (!source.traits().refers || !inputs.prepared) break;
        inputs.use(referred_to(*lease, source, feed.order(), inputs));
      }
      if (source.traits().remote) fetch_rows(source, rows, inputs, inputs.prepared);
      source.fill({rows, draws}, inputs, out);
    });
  } catch (const CacheCut&) {
    return fill_batch(feed, planned, expected, setting);
  } catch (const NeedsCaller&) {
    filled.needs_caller = true;
  } catch (const std::exception&) {
    filled.error = std::current_exception();
  }
  filled.counts += inputs.counts();
  const int64_t elapsed = filled.ns + now_ns() - start;
  filled.went_to_disk |= disk.read(filled.counts.fetched);
  filled.ns = std::max<int64_t>(elapsed - filled.counts.ns - filled.counts.fetched.ns, 0);
  return filled;
}

Loaded run_load(Feed& feed, const Load& load, const Inputs::Decoded& helpers,
                const Setting& setting) {
  const int64_t start = now_ns();
  Loaded loaded;
  for (const FetchPtr& fetch : load.fetches.all()) {
    fetch->verify();
    loaded.counts.fetched += fetch->take_counts();
    loaded.fetched = loaded.fetched && fetch->succeeded();
  }
  if (!load.wanted || !loaded.fetched) return loaded;
  try {
    const Block block = load.wanted->block;
    std::shared_ptr<const Buffer> decoded;
    DiskMeter disk(setting.cold);
    Inputs inputs(setting.heed);
    inputs.use(load.fetches);
    inputs.use(helpers);
    inputs.run(
        [&] { decoded = std::make_shared<Buffer>(block.store->decode(block.index, inputs)); });
    feed.offer(*load.wanted, decoded);
    FetchCounts waited = inputs.counts().fetched;
    const int64_t elapsed = now_ns() - start;
    loaded.went_to_disk = disk.read(waited);
    loaded.counts += {1, decoded->size(), std::max<int64_t>(elapsed - waited.ns, 0), waited};
    loaded.decoded = std::move(decoded);
  } catch (const std::exception&) {
    loaded.decoded = nullptr;
  }
  return loaded;
}

Batch read_batch(const Source& source, Rows rows, const std::function<void()>& heed,
                 std::vector<uint64_t> draws, bool on_caller) {
  bus_guard::install();
  const Source::Traits traits = source.traits();
  if (traits.draws && draws.size() != count_rows(rows)) draws = fresh_draws(count_rows(rows));
  const Request request{rows, draws};
  Inputs inputs(heed);
  inputs.on_caller = on_caller;
  return make_batch(source, rows, inputs, {}, false, [&](Columns out) {
    // Gives whether the next tile may be larger.
    const auto fill = [&](Request tile) {
      const int64_t start = now_ns();
      const uint64_t fetched = traits.remote ? fetch_rows(source, tile.rows, inputs, false) : 0;
      source.fill(tile, inputs, out);
      inputs.forget_fetched();
      if (heed) heed();
      return traits.remote ? fetched < kRemoteTileBytes : now_ns() - start < kQuickTileNs;
    };
    // Tiles of scattered rows would decode the same blocks again; there, `inputs` heeds.
    if (!heed || (source.must_load(inputs) && !ascends(rows))) {
      fill(request);
      return;
    }
    const uint64_t row_bytes = dense_bytes(source.schema(), 1) + 1;
    uint64_t size = std::clamp<uint64_t>(kFirstTileBytes / row_bytes, 1, kFirstTileRows);
    for_each_tile(request, size, [&](Request tile) { return fill(tile) ? size *= 2 : size; });
  });
}

}  // namespace batchmill
