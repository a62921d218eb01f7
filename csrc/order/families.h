#pragma once

#include <cstdint>
#include <span>

namespace batchmill {

// Things are related if a chain of the links from[i] to to[i] leads from one to the other. Gives
// each the lowest number among its relatives, in `families`, which has a place for every thing.
void find_families(std::span<const int64_t> from, std::span<const int64_t> to,
                   std::span<int64_t> families);

}  // namespace batchmill
