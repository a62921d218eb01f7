#pragma once

#include <vector>

#include "tables/conversion.h"
#include "tables/output.h"
#include "tables/pieces.h"

namespace batchmill::tables {

// Consecutive slots of one of the pieces that are open, or so many missing ones.
struct Run {
  static constexpr uint32_t kMissing = UINT32_MAX;

  uint64_t first;
  uint32_t count;
  uint32_t piece;
};

// Copies rows out of open pieces. Used by one thread, for column after column.
class Gatherer {
 public:
  // Appends these rows, which are all missing if there are no pieces. Its errors name no place.
  void gather(const Leaf& leaf, const Conversion& conversion, const Output& output,
              std::span<const Opened> pieces, std::span<const Run> rows, Column& out);

 private:
  void walk(const Leaf& leaf, const Conversion& conversion, const Output& output, Column& out);
  bool part_missing(size_t node, bool is_leaf);
  void enter_lists(size_t node, const Leaf::Step& step, size_t level, Column& out);
  void append_leaves(const Leaf& leaf, const Conversion& conversion, const Output& output,
                     Column& out);
  template <size_t kWidth>
  void copy_fixed(size_t node, size_t width, uint8_t* to);
  void copy_strings(const Leaf& leaf, Bytes stand_in, Column& out);
  void copy_bits(size_t node, uint8_t* to) const;
  void take_next();

  // Where a piece's values of a fixed size are.
  struct Flat {
    const uint8_t* items;
    const uint8_t* indices;
    uint64_t index_width;
    uint64_t size;  // Of the dictionary.
  };

  std::span<const Opened> pieces_;
  std::span<const Run> runs_;
  uint64_t slots_ = 0;  // In `runs_`.
  bool has_missing_ = false;
  std::vector<Run> held_;
  std::vector<Run> next_;
  std::vector<Flat> flats_;
  std::vector<Bytes> strings_;
  Column stored_;
  Column unshaped_;
};

}  // namespace batchmill::tables
