#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace batchmill {

// A 16-bit IEEE-style float, as C++20 has none. Conversion rounds once, to nearest and to even.
template <int kFractionBits>
struct SmallFloat {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr uint64_t kInfinity = 0x7fff >> kFractionBits << kFractionBits;

  uint16_t bits;

  static SmallFloat from(double value) {
    const auto wide = std::bit_cast<uint64_t>(value);
    const uint64_t sign = (wide >> 48) & 0x8000;
    if (std::isnan(value)) return {static_cast<uint16_t>(sign | 0x7fff)};
    const int exponent = static_cast<int>((wide >> 52) & 0x7ff) - 1023 + kBias;
    const uint64_t significand = (wide & ((uint64_t{1} << 52) - 1)) | (uint64_t{1} << 52);
    const int dropped = std::min(52 - kFractionBits + std::max(0, 1 - exponent), 60);
    const uint64_t half = uint64_t{1} << (dropped - 1);
    const uint64_t kept = (significand + half - 1 + ((significand >> dropped) & 1)) >> dropped;
    // The leading bit of `kept`, and any carry from rounding, add to the exponent.
    const uint64_t size =
        (static_cast<uint64_t>(std::max(exponent - 1, 0)) << kFractionBits) + kept;
    return {static_cast<uint16_t>(sign | std::min(size, kInfinity))};
  }

  float to_float() const {
    // Read as a float32, the bits are too small by the difference of the biases.
    const auto scale = std::bit_cast<float>(uint32_t{254 - kBias} << 23);
    const uint32_t size = static_cast<uint32_t>(bits & 0x7fff) << (23 - kFractionBits);
    const uint32_t wide = (bits & kInfinity) == kInfinity
                              ? size | 0x7f800000
                              : std::bit_cast<uint32_t>(std::bit_cast<float>(size) * scale);
    return std::bit_cast<float>(wide | (static_cast<uint32_t>(bits & 0x8000) << 16));
  }
};

using Float16 = SmallFloat<10>;
using BFloat16 = SmallFloat<7>;

}  // namespace batchmill
