#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/parser.h"

namespace batchmill::tar {

// How the members of one field, which is the type's name, become a column. That of kValid says
// whether the row has one.
struct FieldSpec {
  enum class Kind : uint8_t { kKey, kBytes, kInteger, kNpy, kValid };

  ColumnType type;
  Kind kind;
  bool casts = false;  // Arrays may have another dtype.
  // The values of a row that lacks the member. Without them, that is an error.
  std::optional<std::string> fallback;
};

ParserPtr parser(std::vector<FieldSpec> fields);

}  // namespace batchmill::tar
