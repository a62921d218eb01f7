// How one value of any scalar type becomes one of another, for the kernels that cast many.
#pragma once

#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/bytes.h"
#include "columns/scalar.h"
#include "columns/small_float.h"

namespace batchmill::scalars {

// A file's bool may be any byte, which C++'s may not.
struct Flag {
  uint8_t byte;
};

template <typename T>
constexpr bool kIsSmallFloat = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <typename T>
constexpr bool kIsComplex = requires(T value) { value.imag(); };

// Calls visit(T{}) with the type that holds such a scalar.
template <typename Visit>
auto with_type(Scalar scalar, const Visit& visit) {
  // clang-format off
  switch (scalar) {
    case Scalar::kBool: return visit(Flag{});
    case Scalar::kInt8: return visit(int8_t{});
    case Scalar::kInt16: return visit(int16_t{});
    case Scalar::kInt32: return visit(int32_t{});
    case Scalar::kInt64: return visit(int64_t{});
    case Scalar::kUInt8: return visit(uint8_t{});
    case Scalar::kUInt16: return visit(uint16_t{});
    case Scalar::kUInt32: return visit(uint32_t{});
    case Scalar::kUInt64: return visit(uint64_t{});
    case Scalar::kFloat16: return visit(Float16{});
    case Scalar::kBFloat16: return visit(BFloat16{});
    case Scalar::kFloat32: return visit(0.0F);
    case Scalar::kFloat64: return visit(0.0);
    case Scalar::kLongDouble: return visit(0.0L);
    case Scalar::kComplex64: return visit(std::complex<float>{});
    case Scalar::kComplex128: return visit(std::complex<double>{});
    default: return visit(std::complex<long double>{});
  }
  // clang-format on
}

// The value as a type that C++ can compute with.
template <typename T>
auto read(const uint8_t* from, size_t index) {
  const auto value = load<T>(from + (index * sizeof(T)));
  if constexpr (std::is_same_v<T, Flag>) {
    return static_cast<uint8_t>(value.byte != 0);
  } else if constexpr (kIsSmallFloat<T>) {
    return value.to_float();
  } else {
    return value;
  }
}

template <typename To, typename From>
bool fits(From value) {
  if constexpr (!std::is_integral_v<To>) {
    return true;
  } else if constexpr (std::is_integral_v<From>) {
    return std::in_range<To>(value);
  } else {
    constexpr auto kBeyond = static_cast<From>((std::numeric_limits<To>::max() >> 1) + 1) * 2;
    return value >= static_cast<From>(std::numeric_limits<To>::min()) && value < kBeyond &&
           static_cast<From>(static_cast<To>(value)) == value;
  }
}

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<To, Flag>) {
    return {static_cast<uint8_t>(value != 0)};
  } else if constexpr (kIsSmallFloat<To>) {
    return To::from(static_cast<double>(value));
  } else if constexpr (kIsComplex<To> && !kIsComplex<From>) {
    return To(static_cast<typename To::value_type>(value));
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace batchmill::scalars
