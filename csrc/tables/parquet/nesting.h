#pragma once

#include <array>
#include <vector>

#include "columns/column.h"
#include "tables/parquet/page.h"

namespace batchmill::tables::parquet {

// Turns the levels of pages into the offsets of lists, and the places of what is missing. The leaf
// lies in at most kMaxDepth lists. Used by one thread.
class Nesting {
 public:
  struct Level {
    uint64_t slots = 0;
    Buffer starts;                  // Of lists, as uint32.
    std::vector<uint32_t> missing;  // Slots.
  };

  explicit Nesting(const Stored& leaf) : leaf_(leaf) {}

  // Takes the next page, and gives how many values that stores.
  uint64_t add(const PageParts& page, uint64_t count);

  // Counted from the row.
  Level& level(size_t number) { return levels_.at(number); }

 private:
  void add_one(uint8_t repeated, uint8_t defined);

  const Stored& leaf_;
  std::array<Level, kMaxDepth + 1> levels_;
  uint8_t last_defined_ = 0;
};

}  // namespace batchmill::tables::parquet
