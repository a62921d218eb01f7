#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "images/steps.h"

namespace batchmill::images {

using Pixels = std::span<uint32_t>;  // Red, green, blue and alpha, from the low byte up.

// The inner loops of the effects, in Pillow's arithmetic. All but the warps leave alpha as it is.
struct EffectKernels {
  std::string_view name;
  uint64_t (*sum_of_greys)(Pixels pixels);
  void (*saturate)(Pixels pixels, float factor);
  void (*turn_hue)(Pixels pixels, int32_t shift);
  // Of all but the first and the last pixel of a row that has others above and below it.
  void (*sharpen)(const uint32_t* row, size_t width, float factor, uint32_t* to);
  // One row of the result, where it shows the picture.
  void (*warp_row)(const Picture& from, const Move& move, int32_t y, uint32_t* to);
};

extern const EffectKernels kPortableEffects;

// The same loops, which the compiler has vectorised for this processor if it can run that.
const EffectKernels& effect_kernels();

// From one value towards another, or past it.
[[gnu::always_inline]] inline uint32_t mix(int32_t from, int32_t to, float factor) {
  const float value = static_cast<float>(from) + (factor * static_cast<float>(to - from));
  return static_cast<int32_t>(std::min(std::max(value, 0.0F), 255.0F));
}

// Calls take(x, place in the picture) where a row of a warp's result has a nearest neighbour. Ties
// fall as in Pillow's fixed-point numbers.
template <typename Take>
[[gnu::always_inline]] inline void for_nearest(const Move& move, Sides sides, int32_t y,
                                               const Take& take) {
  const Warp& w = move.warp;
  const auto fixed = [](double value) {
    return static_cast<int64_t>(std::floor((std::clamp(value, -0x1p16, 0x1p16) * 65536) + 0.5));
  };
  const auto start = [](double value) {
    return static_cast<int64_t>(std::floor((std::clamp(value, -0x1p40, 0x1p40) * 65536) + 0.5));
  };
  int64_t across = start(w[2] + (0.5 * w[0]) + (0.5 * w[1])) + (y * fixed(w[1]));
  int64_t down = start(w[5] + (0.5 * w[3]) + (0.5 * w[4])) + (y * fixed(w[4]));
  const std::array steps{fixed(w[0]), fixed(w[3])};
  for (int32_t x = 0, width = move.sides[kX]; x < width;
       ++x, across += steps[0], down += steps[1]) {
    if (static_cast<uint64_t>(across >> 16) < static_cast<uint64_t>(sides[kX]) &&
        static_cast<uint64_t>(down >> 16) < static_cast<uint64_t>(sides[kY])) {
      take(x, ((down >> 16) * sides[kX]) + (across >> 16));
    }
  }
}

}  // namespace batchmill::images
