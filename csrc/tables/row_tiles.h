#pragma once

#include <functional>

#include "sources/source.h"

namespace batchmill::tables {

// A shuffled row of many narrow columns costs a cache miss in each. So for a shuffle, a block of
// those columns is decoded into a *tile* that has each row's values side by side.
struct Tiling {
  SourcePtr whole;
  std::vector<bool> is_narrow;  // By column: it has one value of up to 8 bytes, and no row fails.
  SourcePtr narrow;             // Of those columns.
  SourcePtr others;
  // The blocks that these rows of the narrow columns share with other rows.
  std::function<std::vector<Block>(Range)> shared;
};

SourcePtr in_row_tiles(Tiling tiling);

}  // namespace batchmill::tables
