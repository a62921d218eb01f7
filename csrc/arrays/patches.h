#pragma once

#include <string>
#include <vector>

#include "arrays/array_source.h"

namespace batchmill {

// How the leading axes of a base's rows are cut into boxes, in C order.
struct Patching {
  std::vector<uint64_t> shape;
  std::vector<uint64_t> stride;
  // Then an axis's corners are divided into a cell for each box, and each is drawn in its cell.
  bool random = false;
  // The rows come in runs of one size: their first rows and then the total, and each run's sizes.
  std::vector<uint64_t> bounds;
  std::vector<uint64_t> sizes;
  // Then boxes may stick out of their row, so that none of it is left out.
  bool covers = false;
  std::vector<std::string> pads;  // The value out there, for each column that is cut.
};

// Where the rows of one column lie, in runs that are each some consecutive rows of one array.
struct Located {
  std::vector<ArrayColumn> arrays;
  std::vector<uint64_t> bounds;   // The runs' first rows, and then the total.
  std::vector<uint64_t> numbers;  // Of each run's array.
  std::vector<uint64_t> firsts;   // Each run's first row in that.
};

// The columns are the `located` ones, which are read box by box; then the base's, of which the
// first `cut` are read whole and then cut, and the others repeat; and last perhaps the corner.
SourcePtr patches(SourcePtr base, Schema schema, Patching patching, std::vector<Located> located,
                  size_t cut);

}  // namespace batchmill
