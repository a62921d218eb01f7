#pragma once

#include <vector>

#include "records/parser.h"

namespace batchmill::tar {

// How the members of one field, which is the type's name, become a column.
struct FieldSpec {
  enum class Kind : uint8_t { kKey, kBytes, kInteger, kNpy };

  ColumnType type;
  Kind kind;
  bool casts = false;  // Arrays may have another dtype.
};

ParserPtr parser(std::vector<FieldSpec> fields);

}  // namespace batchmill::tar
