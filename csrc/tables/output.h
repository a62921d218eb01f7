#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "columns/column.h"
#include "columns/shaping.h"

namespace batchmill::tables {

// One column that is made of a leaf, in any format of tables. A leaf in n lists has n + 1 *levels*,
// counted from the row: each of those lists may be missing, and so may the value.
struct Output {
  ColumnType type;
  // If given, it is the bools that say where that level is not missing.
  std::optional<size_t> flag;
  // For each level: the name of its flag, or nothing if a missing one is empty or `stand_in`.
  std::vector<std::string> required;
  std::string stand_in;  // One value.
  std::optional<Shaping> shaping;

  // Throws SchemaMismatch unless that level may be missing.
  void check_missing(size_t level) const {
    if (required[level].empty()) return;
    throw SchemaMismatch(message("it has no value there. Read ", quote(required[level]),
                                 " beside it, give it a default=, or leave the column out"));
  }
};

}  // namespace batchmill::tables
