#include "images/kernels.h"

#ifdef __x86_64__

#include <immintrin.h>

namespace batchmill::images {
namespace {

[[gnu::target("avx2")]] __m256i half() { return _mm256_set1_epi32(1 << (kWeightBits - 1)); }

// Four vectors of sums to bytes. Each half of the result comes from those halves of the sums.
[[gnu::target("avx2")]] __m256i to_bytes(__m256i a, __m256i b, __m256i c, __m256i d) {
  return _mm256_packus_epi16(
      _mm256_packs_epi32(_mm256_srai_epi32(a, kWeightBits), _mm256_srai_epi32(b, kWeightBits)),
      _mm256_packs_epi32(_mm256_srai_epi32(c, kWeightBits), _mm256_srai_epi32(d, kWeightBits)));
}

[[gnu::target("avx2")]] __m256i add_products(__m256i sums, __m256i values, __m256i weights) {
  return _mm256_add_epi32(sums, _mm256_madd_epi16(values, weights));
}

// Two rows at a time are interleaved, so that one multiplication takes both.
[[gnu::target("avx2")]] void blend_rows_avx2(const uint8_t* first_row, size_t stride,
                                             std::span<const int16_t> weights, size_t size,
                                             uint8_t* to) {
  const __m256i zero = _mm256_setzero_si256();
  for (size_t at = 0; at < size; at += 32) {
    __m256i a = half();
    __m256i b = a;
    __m256i c = a;
    __m256i d = a;
    for (size_t i = 0; i < weights.size(); i += 2) {
      const bool is_pair = i + 1 < weights.size();
      const uint8_t* const row = first_row + (i * stride) + at;
      const __m256i upper = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(row));
      const __m256i lower =
          is_pair ? _mm256_loadu_si256(reinterpret_cast<const __m256i*>(row + stride)) : zero;
      const __m256i both = _mm256_set1_epi32(
          is_pair ? load<int32_t>(reinterpret_cast<const uint8_t*>(&weights[i])) : weights[i]);
      const __m256i left = _mm256_unpacklo_epi8(upper, lower);
      const __m256i right = _mm256_unpackhi_epi8(upper, lower);
      a = add_products(a, _mm256_unpacklo_epi8(left, zero), both);
      b = add_products(b, _mm256_unpackhi_epi8(left, zero), both);
      c = add_products(c, _mm256_unpacklo_epi8(right, zero), both);
      d = add_products(d, _mm256_unpackhi_epi8(right, zero), both);
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + at), to_bytes(a, b, c, d));
  }
}

// The shuffle that widens pixels `first` and `first + 1`, with each channel's two values together.
[[gnu::target("avx2")]] __m256i pair_of(size_t first, size_t channels) {
  std::array<int8_t, 16> order{};
  for (size_t i = 0; i < 8; ++i) {
    order[2 * i] = static_cast<int8_t>(((first + (i % 2)) * channels) + (i / 2));
    order[(2 * i) + 1] = -1;
  }
  return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<__m128i*>(order.data())));
}

// Each half of a vector works on one place, and takes four pixels with one load.
template <size_t kChannels>
struct Columns {
  const uint8_t* row;
  const int32_t* firsts;
  const int16_t* weights;
  size_t width;

  [[gnu::target("avx2"), gnu::always_inline]] __m256i sums(size_t place) const {
    constexpr size_t kOther = kPlaceGroup / 2;
    const uint8_t* const one = row + (firsts[place] * kChannels);
    const uint8_t* const other = row + (firsts[place + kOther] * kChannels);
    __m256i total = half();
    for (size_t i = 0; i < width; i += kWeightGroup) {
      const __m256i pixels =
          _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(other + (i * kChannels)),
                              reinterpret_cast<const __m128i*>(one + (i * kChannels)));
      const __m256i four = _mm256_blend_epi32(weights_at((place * width) + i),
                                              weights_at(((place + kOther) * width) + i), 0xf0);
      total = add_products(total, _mm256_shuffle_epi8(pixels, pair_of(0, kChannels)),
                           _mm256_shuffle_epi32(four, 0x00));
      total = add_products(total, _mm256_shuffle_epi8(pixels, pair_of(2, kChannels)),
                           _mm256_shuffle_epi32(four, 0x55));
    }
    return total;
  }

  [[gnu::target("avx2"), gnu::always_inline]] __m256i weights_at(size_t at) const {
    return _mm256_set1_epi64x(load<int64_t>(reinterpret_cast<const uint8_t*>(weights + at)));
  }

  [[gnu::target("avx2"), gnu::always_inline]] void blend(size_t places, uint32_t* to) const {
    for (size_t i = 0; i < places; i += kPlaceGroup) {
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + i),
                          to_bytes(sums(i), sums(i + 1), sums(i + 2), sums(i + 3)));
    }
  }
};

template <size_t kChannels>
[[gnu::target("avx2")]] void blend_columns_of(const uint8_t* row, const Taps& taps, uint32_t* to) {
  const size_t places = taps.firsts.size();
  const int32_t* const firsts = taps.firsts.data();
  if (!taps.blends) {
    for (size_t i = 0; i < places; ++i) to[i] = load<uint32_t>(row + (firsts[i] * kChannels));
  } else if (taps.width == kWeightGroup) {  // The usual case, which then has no inner loop.
    Columns<kChannels>{row, firsts, taps.weights.data(), kWeightGroup}.blend(places, to);
  } else {
    Columns<kChannels>{row, firsts, taps.weights.data(), taps.width}.blend(places, to);
  }
}

void blend_columns_avx2(const uint8_t* row, size_t channels, const Taps& taps, uint32_t* to) {
  if (channels == 3) return blend_columns_of<3>(row, taps, to);
  channels == 1 ? blend_columns_of<1>(row, taps, to) : blend_columns_of<4>(row, taps, to);
}

[[gnu::target("avx2")]] void take_bytes_avx2(std::span<const uint32_t> pixels, size_t channel,
                                             uint8_t* to) {
  take_bytes(pixels, channel, to);
}

[[gnu::target("avx2")]] void take_floats_avx2(std::span<const uint32_t> pixels, size_t channel,
                                              float scale, float offset, float* to) {
  take_floats(pixels, channel, scale, offset, to);
}

}  // namespace

const Kernels& native_kernels() {
  static constexpr Kernels kAvx2{"avx2", blend_rows_avx2, blend_columns_avx2, take_bytes_avx2,
                                 take_floats_avx2};
  return kAvx2;
}

}  // namespace batchmill::images

#endif
