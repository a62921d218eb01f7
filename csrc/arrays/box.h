// Reads a box of any place and size out of an array, and touches only the chunks under it.
#pragma once

#include <vector>

#include "arrays/array_source.h"

namespace batchmill {

// It has a number for each axis of its array, and lies inside that.
struct Box {
  std::vector<uint64_t> first;
  std::vector<uint64_t> shape;
};

void add_needs(const ArrayColumn& column, const Box& box, Needs& needs);

// Appends its items in C order. The column has no decoder, or an elementwise one.
void append_box(const ArrayColumn& column, const Box& box, Decoding decoding);

}  // namespace batchmill
