#include "images/effect_kernels.h"

#include <cstring>
#include <utility>

#include "base/cpu.h"

namespace batchmill::images {
namespace {

constexpr uint32_t kAlpha = 0xff000000;

[[gnu::always_inline]] inline int32_t channel_of(uint32_t pixel, int channel) {
  return static_cast<int32_t>((pixel >> (8 * channel)) & 255);
}

[[gnu::always_inline]] inline int32_t grey_of(uint32_t pixel) {
  return ((channel_of(pixel, 0) * 19595) + (channel_of(pixel, 1) * 38470) +
          (channel_of(pixel, 2) * 7471) + 0x8000) >>
         16;
}

[[gnu::always_inline]] inline uint64_t sum_of_greys(Pixels pixels) {
  uint64_t sum = 0;
  for (const uint32_t pixel : pixels) sum += static_cast<uint32_t>(grey_of(pixel));
  return sum;
}

[[gnu::always_inline]] inline void saturate(Pixels pixels, float factor) {
  for (uint32_t& pixel : pixels) {
    const int32_t grey = grey_of(pixel);
    pixel = (pixel & kAlpha) | mix(grey, channel_of(pixel, 0), factor) |
            (mix(grey, channel_of(pixel, 1), factor) << 8) |
            (mix(grey, channel_of(pixel, 2), factor) << 16);
  }
}

// Through hue, saturation and value of one byte each. Signs serve as masks, since GCC does not
// vectorise conditions that lead to doubles.
[[gnu::always_inline]] inline void turn_hue(Pixels pixels, int32_t shift) {
  for (uint32_t& pixel : pixels) {
    const int32_t red = channel_of(pixel, 0);
    const int32_t green = channel_of(pixel, 1);
    const int32_t blue = channel_of(pixel, 2);
    const int32_t most = std::max(red, std::max(green, blue));
    const int32_t range = most - std::min(red, std::min(green, blue));
    // The two channels that come after the largest, round the circle.
    const int32_t past_red = (red - most) >> 31;
    const int32_t past_green = past_red & ((green - most) >> 31);
    const int32_t sector = (past_red & 2) + (past_green & 2);
    const int32_t next = green + (past_red & (blue - green)) + (past_green & (red - blue));
    const int32_t last = red + green + blue - most - next;
    const auto divisor = static_cast<float>(range - ((range - 1) >> 31));
    const auto sixths =
        static_cast<float>((sector + double{static_cast<float>(most - last) / divisor}) -
                           (static_cast<float>(most - next) / divisor));
    const double turns = (sixths / 6.0) + 1;
    const auto hue =
        static_cast<int32_t>(static_cast<float>(turns - static_cast<int32_t>(turns)) * 255.0);
    const auto saturation = static_cast<int32_t>(
        static_cast<float>(range) / static_cast<float>(most - ((most - 1) >> 31)) * 255.0);

    const int32_t turned = ((hue + shift) & 255) * 6;
    const auto whole = static_cast<int32_t>((static_cast<float>(turned) + 0.5F) * (1.0F / 255));
    const float part = static_cast<float>(turned - (255 * whole)) * (1.0F / 255);
    const float depth = static_cast<float>(most * saturation) * (1.0F / 255);
    const float top = static_cast<float>(most) + 0.5F;
    const auto least = static_cast<int32_t>(top - depth);
    const auto between = static_cast<int32_t>(top - (depth * ((whole & 1) != 0 ? part : 1 - part)));
    const auto value = [&](int32_t lead) {
      const int32_t place = whole + lead - (whole + lead >= 6 ? 6 : 0);
      return static_cast<uint32_t>(place == 0 || place == 5   ? most
                                   : place == 1 || place == 4 ? between
                                                              : least);
    };
    pixel = (pixel & kAlpha) | value(0) | (value(4) << 8) | (value(2) << 16);
  }
}

// Away from a mean of nine pixels in which the middle one counts five times.
[[gnu::always_inline]] inline void sharpen(const uint32_t* __restrict row, size_t width,
                                           float factor, uint32_t* __restrict to) {
  const uint32_t* const above = row - width;
  const uint32_t* const under = row + width;
  for (size_t x = 1; x + 1 < width; ++x) {
    const auto sums = [&](int shift) {  // Of two channels at once.
      const auto at = [&](uint32_t pixel) { return (pixel >> shift) & 0x00ff00ff; };
      return at(above[x - 1]) + at(above[x]) + at(above[x + 1]) + at(row[x - 1]) +
             (5 * at(row[x])) + at(row[x + 1]) + at(under[x - 1]) + at(under[x]) + at(under[x + 1]);
    };
    const auto value = [&](uint32_t sum, int channel) {
      return mix(static_cast<int32_t>((((sum & 0xffff) + 6) * 5042) >> 16),
                 channel_of(row[x], channel), factor)
             << (8 * channel);
    };
    to[x] = (row[x] & kAlpha) | value(sums(0), 0) | value(sums(8), 1) | value(sums(0) >> 16, 2);
  }
}

using Floats = float __attribute__((vector_size(16)));
using Integers = int32_t __attribute__((vector_size(16)));

// Each channel of two neighbouring pixels, side by side.
using PairOfFloats = float __attribute__((vector_size(32)));
using PairOfIntegers = int32_t __attribute__((vector_size(32)));
using Pairs = uint64_t __attribute__((vector_size(32)));

template <size_t kTaps>
[[gnu::always_inline]] inline Floats blend(const uint32_t* corner, size_t stride, Floats by_row,
                                           Floats by_column) {
  PairOfFloats sum{};
#pragma GCC unroll 2
  for (size_t column = 0; column < kTaps; column += 2) {
    PairOfFloats down{};
#pragma GCC unroll 4
    for (size_t row = 0; row < kTaps; ++row) {
      uint64_t pair = 0;
      std::memcpy(&pair, corner + (row * stride) + column, sizeof pair);
      const auto same = reinterpret_cast<PairOfIntegers>(Pairs{} + pair);
      down += by_row[row] *
              __builtin_convertvector((same >> PairOfIntegers{0, 0, 8, 8, 16, 16, 24, 24}) & 255,
                                      PairOfFloats);
    }
    const float left = by_column[column];
    const float right = by_column[column + 1];
    sum += down * PairOfFloats{left, right, left, right, left, right, left, right};
  }
  return Floats{sum[0], sum[2], sum[4], sum[6]} + Floats{sum[1], sum[3], sum[5], sum[7]};
}

// Those of the pixels from one before to two after. Pillow's cubic here is sharper than in a
// resize.
template <size_t kTaps>
[[gnu::always_inline]] inline Floats weights_at(float part) {
  if (kTaps == 2) return Floats{1 - part, part, 0, 0};
  return Floats{0, 1, 0, 0} +
         (part *
          (Floats{-1, 0, 1, 0} + (part * (Floats{2, -2, 1, -1} + (part * Floats{-1, 1, -1, 1})))));
}

template <size_t kTaps>
[[gnu::always_inline]] inline void blend_row(const Picture& from, const Move& move, int32_t y,
                                             uint32_t* to) {
  constexpr int32_t kBefore = (kTaps / 2) - 1;
  const auto [height, width] = from.region.end;
  const Warp w = move.warp;
  const auto* const pixels = reinterpret_cast<const uint32_t*>(from.data);
  for (int32_t x = 0, places = move.sides[kX]; x < places; ++x) {
    const double across = (w[0] * (x + 0.5)) + (w[1] * (y + 0.5)) + w[2];
    const double down = (w[3] * (x + 0.5)) + (w[4] * (y + 0.5)) + w[5];
    if (!(across >= 0 && across < width && down >= 0 && down < height))
      continue;  // NOLINT(readability-simplify-boolean-expr)
    // NOLINTBEGIN(bugprone-incorrect-roundings): neither is negative, and lround is a call.
    const auto left = static_cast<int32_t>(across + 0.5) - 1;
    const auto top = static_cast<int32_t>(down + 0.5) - 1;
    // NOLINTEND(bugprone-incorrect-roundings)
    const Floats by_column = weights_at<kTaps>(static_cast<float>(across - 0.5 - left));
    const Floats by_row = weights_at<kTaps>(static_cast<float>(down - 0.5 - top));
    std::array<uint32_t, kTaps * kTaps> near_edge;
    const uint32_t* corner = near_edge.data();
    size_t stride = kTaps;
    if (std::min(left, top) >= kBefore && left + kBefore + 1 < width &&
        top + kBefore + 1 < height) {
      stride = width;
      corner = pixels + ((top - kBefore) * stride) + left - kBefore;
    } else {
      for (int32_t i = 0; std::cmp_less(i, near_edge.size()); ++i) {
        near_edge[i] =
            pixels[(int64_t{std::clamp<int32_t>(top - kBefore + (i / kTaps), 0, height - 1)} *
                    width) +
                   std::clamp<int32_t>(left - kBefore + (i % kTaps), 0, width - 1)];
      }
    }
    // Without the last term, an even colour could be cut to the value below.
    const Floats sum = blend<kTaps>(corner, stride, by_row, by_column) + 1e-3F;
    Integers values = __builtin_convertvector(sum, Integers);
    values = (values < 0 ? 0 : values > 255 ? 255 : values) << Integers{0, 8, 16, 24};
    to[x] = values[0] | values[1] | values[2] | values[3];
  }
}

[[gnu::always_inline]] inline void warp_row(const Picture& from, const Move& move, int32_t y,
                                            uint32_t* to) {
  if (move.filter == Filter::kBilinear) return blend_row<2>(from, move, y, to);
  if (move.filter == Filter::kBicubic) return blend_row<4>(from, move, y, to);
  const auto* const pixels = reinterpret_cast<const uint32_t*>(from.data);
  for_nearest(move, from.region.end, y, [&](int32_t x, int64_t place) { to[x] = pixels[place]; });
}

#ifdef __x86_64__
template <auto kLoop, typename Result, typename... Arguments>
[[gnu::target("avx2")]] Result with_avx2(Arguments... arguments) {
  return kLoop(arguments...);
}

constexpr EffectKernels kNativeEffects{"avx2",
                                       with_avx2<sum_of_greys>,
                                       with_avx2<saturate>,
                                       with_avx2<turn_hue>,
                                       with_avx2<sharpen>,
                                       with_avx2<warp_row>};
#else
const EffectKernels& kNativeEffects = kPortableEffects;
#endif

}  // namespace

const EffectKernels kPortableEffects{"portable", sum_of_greys, saturate,
                                     turn_hue,   sharpen,      warp_row};

const EffectKernels& effect_kernels() {
  static const EffectKernels& chosen = use_native_kernels() ? kNativeEffects : kPortableEffects;
  return chosen;
}

}  // namespace batchmill::images
