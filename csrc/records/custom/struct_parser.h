#pragma once

#include <cstdint>
#include <vector>

#include "arrays/items.h"
#include "records/parser.h"

namespace batchmill {

// One column of a struct: a strided array of items in each record.
struct StructField {
  ColumnType type;
  uint64_t offset = 0;
  uint64_t item_size = 0;
  std::vector<uint64_t> shape;
  std::vector<int64_t> strides;
  uint64_t swap_width = 0;  // Of big-endian units.
  ItemDecoderPtr text;      // Null for numbers.
};

// Parses records that all have `record_size` bytes.
ParserPtr struct_parser(uint64_t record_size, std::vector<StructField> fields);

}  // namespace batchmill
