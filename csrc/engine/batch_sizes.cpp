#include "engine/batch_sizes.h"

#include <algorithm>

namespace batchmill {
namespace {

constexpr uint64_t kReadAheadBytes = uint64_t{32} << 20;
constexpr size_t kReadAheadBatches = 32;

}  // namespace

BatchSizes::BatchSizes(const Feed& feed, const Cursor& cursor, size_t threads,
                       std::optional<size_t> depth)
    : threads_(threads),
      fixed_depth_(depth),
      depth_(feed.traits().in_pieces ? 1 : threads + 1),
      pools_(feed.order().pools()) {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    const Source& source = feed.pool(pool);
    if (std::ranges::all_of(source.schema(), [](const auto& type) { return type.depth == 0; })) {
      const uint64_t rows =
          std::min(cursor.ranks.batch_size(pool), cursor.sampler ? UINT64_MAX : source.size());
      pools_[pool].bytes = dense_bytes(source.schema(), rows);
    }
  }
}

uint64_t BatchSizes::learn(size_t pool, const Filled& filled) {
  const uint64_t bytes = filled.batch.bytes() + 1;
  // A pool's last batch is short, and says little about the next one.
  pools_[pool] = {std::max(bytes, pools_[pool].bytes.value_or(0)), filled.batch.sizes()};
  largest_ = std::max(largest_, bytes);
  // Enough to keep all threads busy: a batch for each, or several pieces.
  const size_t least = std::min(threads_ + 1, 2 + (4 * threads_ / filled.pieces));
  depth_ =
      std::clamp<size_t>(kReadAheadBytes / bytes, least, std::max(kReadAheadBatches, 4 * threads_));
  return bytes;
}

}  // namespace batchmill
