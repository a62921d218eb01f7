#pragma once

#include <optional>

#include "records/parser.h"
#include "tables/output.h"

namespace batchmill::json {

// A column, and where in each object its values are.
struct Wanted {
  std::vector<std::optional<std::string>> path;  // Keys, and nothing for each list.
  tables::Output output;
  bool as_text;  // Any value is given as its JSON.
  bool rounds;   // An integer may become a float that is only near it.
};

ParserPtr parser(std::vector<Wanted> columns);

}  // namespace batchmill::json
