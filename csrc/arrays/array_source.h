#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "arrays/array.h"
#include "arrays/items.h"
#include "arrays/recipe.h"
#include "sources/source.h"

namespace batchmill {

// How one file stores a column. Many columns may share an array, as those of a pandas block do.
struct ArrayColumn {
  ArrayPtr array;
  Slice slice;
  uint64_t swap_width = 0;  // Above 1 if units of that many bytes are big-endian.
  ItemDecoderPtr decoder;   // Null if the items are the values.
  uint64_t split = 1;       // The decoder takes each item in this many equal pieces.
};

// The rows of one file, or of arrays in memory.
struct ArrayPart {
  std::string name;
  uint64_t rows = 0;
  std::vector<ArrayColumn> columns;  // One for each of the schema's.
};

// Reads the parts as one run of rows. Throws std::invalid_argument if they do not fit the schema.
SourcePtr array_source(Schema schema, std::vector<ArrayPart> parts);

}  // namespace batchmill
