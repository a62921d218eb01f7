// The inner loops of resampling. Between them a pixel is four bytes, whatever its channels.
#pragma once

#include <span>
#include <string_view>

#include "images/taps.h"

namespace batchmill::images {

struct Kernels {
  std::string_view name;

  // Blends `size` bytes of as many rows as there are weights. It may read and write kSlack more.
  void (*blend_rows)(const uint8_t* first_row, size_t stride, std::span<const int16_t> weights,
                     size_t size, uint8_t* to);

  // Makes all the places that the taps' tables have. `row` starts at their `low`, and may be read
  // for `taps.width` pixels past their `high`, and kSlack more. Bytes past `channels` mean nothing.
  void (*blend_columns)(const uint8_t* row, size_t channels, const Taps& taps, uint32_t* to);

  // These take one channel of the pixels, and write no byte too many.
  void (*take_bytes)(std::span<const uint32_t> pixels, size_t channel, uint8_t* to);
  void (*take_floats)(std::span<const uint32_t> pixels, size_t channel, float scale, float offset,
                      float* to);
};

extern const Kernels kPortableKernels;
// For this architecture, where the processor must be able to run them. Elsewhere the portable ones.
const Kernels& native_kernels();
// Whichever of the two is in use.
const Kernels& kernels();

// The compiler vectorises these two, for whichever processor their caller is compiled for.
[[gnu::always_inline]] inline void take_bytes(std::span<const uint32_t> pixels, size_t channel,
                                              uint8_t* __restrict to) {
  const auto shift = static_cast<uint32_t>(8 * channel);
  for (const uint32_t pixel : pixels) *to++ = pixel >> shift;
}

[[gnu::always_inline]] inline void take_floats(std::span<const uint32_t> pixels, size_t channel,
                                               float scale, float offset, float* __restrict to) {
  const auto shift = static_cast<uint32_t>(8 * channel);
  for (const uint32_t pixel : pixels) {
    *to++ = (static_cast<float>(static_cast<int32_t>((pixel >> shift) & 255)) * scale) + offset;
  }
}

}  // namespace batchmill::images
