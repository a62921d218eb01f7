#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "columns/column.h"
#include "records/example/messages.h"

namespace batchmill::example {

enum class Encoding : uint8_t { kNone, kRaw, kTensor };

// How one feature becomes one column: a Fixed, a VarLen, or a Sequence of either.
struct FeatureSpec {
  ColumnType type;  // Its name is the feature's key.
  bool is_list = false;
  Kind kind = Kind::kNone;

  Encoding encoding = Encoding::kNone;

  // A Fixed has a count, and perhaps a fallback.
  std::optional<uint64_t> count;
  std::optional<std::vector<std::string>> fallback;  // The strings, or all the numbers as one.

  // A VarLen's, which has items of so many values. `max_len` counts values. With a pad here, lists
  // are filled up to max_len and have no offsets.
  uint64_t item_values = 1;
  uint64_t max_len = UINT64_MAX;
  std::string pad;
  bool with_lengths = false;  // Those are an int64 column, after the columns of all the specs.
};

// A feature that does not fit its spec. The parser turns it into an error with advice.
struct Misfit : std::exception {
  Misfit(std::string found, std::string expected)
      : found(std::move(found)), expected(std::move(expected)) {}

  std::string found;     // `has 17 values`
  std::string expected;  // `16`
};

}  // namespace batchmill::example
