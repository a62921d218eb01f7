#pragma once

#include <string>
#include <vector>

#include "columns/column.h"

namespace batchmill {

// How lists of numbers, as a table stores them, become the column that a spec asks for.
struct Shaping {
  // The lengths that the innermost levels must have, the outermost first. They become an item.
  std::vector<uint64_t> dims;
  // An item, or one value to repeat, for a list there that is empty. Without it, that is an error.
  std::string fallback;
  // The next level has its values in groups of so many, and is cut to `max_len` of those.
  uint64_t group = 1;
  uint64_t max_len = UINT64_MAX;
  std::string pad;  // One value. With it, that level is filled up to `max_len`, and has no offsets.

  // Appends `rows` rows of `depth` levels, whose values have `width` bytes. It may take the memory
  // of `from`. Throws SchemaMismatch for a list of another length.
  void apply(Column& from, size_t depth, size_t width, uint64_t rows, Column& out) const;
};

}  // namespace batchmill
