#include "images/kernels.h"

#include <algorithm>

#include <algorithm>

#include "base/cpu.h"

namespace batchmill::images {
namespace {

constexpr int32_t kHalf = 1 << (kWeightBits - 1);

void blend_rows(const uint8_t* first_row, size_t stride, std::span<const int16_t> weights,
                size_t size, uint8_t* to) {
  for (size_t at = 0; at < size; at += 32) {
    std::array<int32_t, 32> sums{};
    const uint8_t* from = first_row + at;
    for (const int16_t weight : weights) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += from[i] * weight;
      from += stride;
    }
    for (size_t i = 0; i < sums.size(); ++i)
      to[at + i] = std::clamp((sums[i] + kHalf) >> kWeightBits, 0, 255);
  }
}

void blend_columns(const uint8_t* row, size_t channels, const Taps& taps, uint32_t* to) {
  for (size_t place = 0; place < taps.firsts.size(); ++place) {
    const uint8_t* from = row + (taps.firsts[place] * channels);
    std::array<int32_t, 4> sums{kHalf, kHalf, kHalf, kHalf};
    for (const int16_t weight :
         std::span(taps.weights).subspan(place * taps.width, taps.counts[place])) {
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += from[i] * weight;
      from += channels;
    }
    std::array<uint8_t, 4> pixel{};
    for (size_t i = 0; i < sums.size(); ++i) pixel[i] = std::clamp(sums[i] >> kWeightBits, 0, 255);
    to[place] = load<uint32_t>(pixel.data());
  }
}

}  // namespace

const Kernels kPortableKernels{"portable", blend_rows, blend_columns, take_bytes, take_floats};

#ifndef __x86_64__
const Kernels& native_kernels() { return kPortableKernels; }
#endif

const Kernels& kernels() {
  static const Kernels& chosen = use_native_kernels() ? native_kernels() : kPortableKernels;
  return chosen;
}

}  // namespace batchmill::images
