#pragma once

#include <cstdint>
#include <span>

#include "arrays/array.h"
#include "arrays/plan.h"
#include "sources/inputs.h"
#include "sources/rows.h"

namespace batchmill {

// Consecutive rows of one array, and the row of the batch where they start.
struct Segment {
  const Array* array;
  Range rows;
  uint64_t batch_row;
};

// Where a column's rows go.
struct Target {
  uint8_t* data;
  size_t row_size;
};

// Calls visit(first cell, first row counted from its chunk's, row count) for each row of chunks.
template <typename Visit>
void for_each_chunk_row(const Array& array, Range rows, const Visit& visit) {
  const uint64_t side = array.chunk_rows();
  uint64_t chunk_row = rows.first < side ? 0 : rows.first / side;  // Spares most a division.
  for (uint64_t first = rows.first - (chunk_row * side); rows.count > 0; first = 0, ++chunk_row) {
    const uint64_t count = std::min(rows.count, side - first);
    visit(chunk_row * array.cells_in_row(), first, count);
    rows.count -= count;
  }
}

// Carries out `plan`, which all the segments' arrays share. It releases `inputs` whenever they are
// crowded, but only between rows of chunks, so sorted segments decode no chunk twice.
void gather(const CopyPlan& plan, std::span<const Segment> segments, Inputs& inputs,
            std::span<const Target> targets);

}  // namespace batchmill
