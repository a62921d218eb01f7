#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "memory/buffer.h"
#include "records/example/messages.h"

namespace batchmill::example {

// A column to write: lists of int64 values, float32 values or byte strings. It owns nothing.
struct ColumnToWrite {
  std::string key;
  Kind kind;
  Bytes values;
  // Innermost first: the strings if it has any, then the features, and in a feature list the rows.
  std::vector<std::span<const int64_t>> offsets;
};

// Gives a TFRecord frame for each row, with an Example, or a SequenceExample if there are feature
// lists. Throws std::invalid_argument if the offsets do not fit together or a record is too large.
Buffer encode_records(std::span<const ColumnToWrite> columns, uint64_t rows);

}  // namespace batchmill::example
