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

enum class Encoding : uint8_t { kNone, kRaw, kZlib, kTensor };

// How one feature becomes one column: a Fixed, a VarLen, or a Sequence of either.
struct FeatureSpec {
  ColumnType type;  // Its name is the feature's key.
  bool is_list = false;
  Kind kind = Kind::kNone;

  Encoding encoding = Encoding::kNone;
  bool wraps = false;  // Its uint64 values are the bits of the stored int64.

  // A Fixed has a count, and perhaps a fallback.
  std::optional<uint64_t> count;
  std::optional<std::vector<std::string>> fallback;  // The strings, or all the numbers as one.

  // A VarLen's, which has items of so many values. `max_len` counts values. With a pad here, lists
  // are filled up to max_len and have no offsets.
  uint64_t item_values = 1;
  uint64_t max_len = UINT64_MAX;
  std::string pad;

  // One more column, after those of all the specs: a VarLen's lengths, or whether a Fixed is there.
  bool has_companion = false;
};

// A feature that does not fit its spec. The parser turns it into an error with advice.
struct Misfit : std::exception {
  Misfit(std::string found, std::string expected)
      : found(std::move(found)), expected(std::move(expected)) {}

  std::string found;     // `has 17 values`
  std::string expected;  // `16`
};

}  // namespace batchmill::example
