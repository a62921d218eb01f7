#pragma once

#include <cstdint>
#include <string_view>

namespace batchmill {

// The type of one value, in native byte order. Dates and durations are kInt64.
enum class Scalar : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kLongDouble,
  kComplex64,
  kComplex128,
  kComplexLongDouble,
};

size_t size_of(Scalar scalar);

// NumPy's name, or "bfloat16".
std::string_view name_of(Scalar scalar);

// Throws std::invalid_argument for a name that `name_of` does not give.
Scalar scalar_named(std::string_view name);

// Bool counts as one.
inline bool is_integer(Scalar scalar) { return scalar <= Scalar::kUInt64; }

}  // namespace batchmill
