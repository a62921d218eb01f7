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

  // A Fixed has a count, and perhaps the next two.
  std::optional<uint64_t> count;
  std::optional<std::vector<std::string>> fallback;  // The strings, or all the numbers as one.
  Encoding encoding = Encoding::kNone;

  // A VarLen's. With a pad here, lists are filled up to max_len and have no offsets.
  uint64_t max_len = UINT64_MAX;
  std::string pad;
};

// What an error needs to print a `features=` argument that would read the record.
struct Advice {
  struct Spelling {
    std::string key;
    std::string spec;  // As Python code.
    bool inferred;
  };

  std::vector<Spelling> features;  // All of the source's, selected or not.

  // `Read it with features={...}`, in which `key` is a VarLen of `dtype`, in a Sequence if
  // `is_list`.
  std::string read_as_var_len(std::string_view key, std::string_view dtype, bool is_list) const;
  std::string schema_name(std::string_view key) const;
};

// A feature that does not fit its spec. The parser turns it into an error with advice.
struct Misfit : std::exception {
  Misfit(std::string found, std::string expected, std::string_view cure)
      : found(std::move(found)), expected(std::move(expected)), cure(cure) {}

  std::string found;     // `has 17 values`
  std::string expected;  // `16`
  // The dtype of a VarLen that would read it, if any would.
  std::string_view cure;
};

}  // namespace batchmill::example
