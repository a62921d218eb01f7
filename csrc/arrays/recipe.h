// How to copy some columns out of one row of an array. It is worked out once, and files that are
// laid out alike have equal recipes.
#pragma once

#include <compare>
#include <cstdint>
#include <span>
#include <vector>

#include "arrays/array.h"
#include "arrays/cast_rows.h"
#include "arrays/strided.h"

namespace batchmill {

// The part of each row that a column takes: a box over the other axes, and of each item in it some
// bytes. They are gathered in C order.
struct Slice {
  std::vector<uint64_t> start;
  std::vector<uint64_t> shape;
  uint64_t item_offset = 0;
  uint64_t item_size = 0;

  uint64_t items() const;
  uint64_t bytes() const { return items() * item_size; }
};

// Where a stored column goes in a batch. The columns of a stack share an output.
struct Placement {
  size_t input;
  size_t output;
  size_t offset;    // In the output's row.
  size_t row_size;  // Of the output.
  RowCast cast;
};

// What one output takes from one chunk.
struct Move {
  size_t output;
  ptrdiff_t source;  // From the row's first item in the chunk.
  size_t target;     // From the start of the output's row.
  StridedCopy copy;  // With a cast it has no loops, and its run is of the stored values.
  RowCast cast;
  uint64_t item_offset;
  uint64_t item_size;
  auto operator<=>(const Move&) const = default;
};

// What all columns take from one of the chunks that a row runs through.
struct Lane {
  uint64_t cell;  // Among those of the row.
  std::vector<Move> moves;
  std::vector<ptrdiff_t> lines;  // An offset into each of the first cache lines that they read.
  auto operator<=>(const Lane&) const = default;
};

struct Recipe {
  std::vector<Lane> lanes;
  ptrdiff_t row_stride = 0;
  // One output takes whole rows as they are, so consecutive rows are a single copy.
  bool dense = false;
  auto operator<=>(const Recipe&) const = default;
};

struct PlacedSlice {
  const Slice* slice;
  Placement placement;
};

// Throws std::invalid_argument if a slice is not inside the array.
Recipe make_recipe(const Array& array, std::span<const PlacedSlice> columns);

}  // namespace batchmill
