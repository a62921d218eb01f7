#pragma once

#include <optional>
#include <vector>

#include "engine/planner.h"
#include "engine/tasks.h"

namespace batchmill {

// What each pool's batches are expected to take, going by its schema and by its earlier batches,
// and so how many to make ahead. The reader's lock guards it.
class BatchSizes {
 public:
  // `depth` is fixed if it is given.
  BatchSizes(const Feed& feed, const Cursor& cursor, size_t threads, std::optional<size_t> depth);

  // Until some batch has been made, one of unknown size counts as the whole budget.
  uint64_t bytes(size_t pool, uint64_t budget) const {
    return std::min(pools_[pool].bytes.value_or(largest_ > 0 ? largest_ : budget), budget);
  }
  const Batch::Sizes& columns(size_t pool) const { return pools_[pool].columns; }
  size_t depth() const { return fixed_depth_.value_or(depth_); }

  // Learns from a batch that was made, and gives its bytes.
  uint64_t learn(size_t pool, const Filled& filled);

 private:
  struct Pool {
    std::optional<uint64_t> bytes;
    Batch::Sizes columns;
  };

  size_t threads_;
  std::optional<size_t> fixed_depth_;
  size_t depth_;
  std::vector<Pool> pools_;
  uint64_t largest_ = 0;
};

}  // namespace batchmill
