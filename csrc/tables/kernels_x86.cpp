#ifdef __x86_64__

#include <immintrin.h>

#include <array>

#include "tables/kernels.h"

namespace batchmill::tables {
namespace {

// With its first bit anywhere in a byte, such a number lies within four.
constexpr uint32_t kWidestInLane = 25;

// Each half of a vector takes four numbers from a load of its own.
struct Lanes {
  std::array<uint8_t, 32> bytes;
  std::array<uint32_t, 8> shifts;
};

constexpr auto kLanes = [] {
  std::array<Lanes, kWidestInLane + 1> all{};
  for (uint32_t bits = 0; bits <= kWidestInLane; ++bits) {
    for (uint32_t i = 0; i < 8; ++i) {
      const uint32_t first = (i * bits) - (i < 4 ? 0 : bits / 2 * 8);
      for (uint32_t byte = 0; byte < 4; ++byte)
        all[bits].bytes[(4 * i) + byte] = (first / 8) + byte;
      all[bits].shifts[i] = first % 8;
    }
  }
  return all;
}();

[[gnu::target("avx2")]] __m256i vector_at(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

[[gnu::target("avx2")]] void unpack_avx2(const uint8_t* from, uint32_t bits, size_t groups,
                                         uint32_t* to) {
  if (bits > kWidestInLane) return kPortableKernels.unpack(from, bits, groups, to);
  const __m256i bytes = vector_at(kLanes[bits].bytes.data());
  const __m256i shifts = vector_at(kLanes[bits].shifts.data());
  const __m256i mask = _mm256_set1_epi32((1 << bits) - 1);
  for (; groups > 0; --groups, from += bits, to += 8) {
    const __m256i both = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(from + (bits / 2)),
                                             reinterpret_cast<const __m128i*>(from));
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(to),
        _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(both, bytes), shifts), mask));
  }
}

template <size_t kBytes>
[[gnu::target("avx2")]] bool gather_avx2(const uint8_t* items, uint32_t size,
                                         const uint8_t* indices, size_t count, uint8_t* to) {
  const __m256i last = _mm256_set1_epi32(static_cast<int32_t>(size - 1));
  __m256i wrong = _mm256_setzero_si256();
  for (; count >= 8 && size <= INT32_MAX; count -= 8, indices += 32, to += 8 * kBytes) {
    const __m256i given = vector_at(indices);
    const __m256i safe = _mm256_min_epu32(given, last);
    wrong = _mm256_or_si256(wrong, _mm256_xor_si256(given, safe));
    auto* const out = reinterpret_cast<__m256i*>(to);
    if constexpr (kBytes == 4) {
      _mm256_storeu_si256(out,
                          _mm256_i32gather_epi32(reinterpret_cast<const int*>(items), safe, 4));
    } else {
      const auto* const wide = reinterpret_cast<const long long*>(items);
      _mm256_storeu_si256(out, _mm256_i32gather_epi64(wide, _mm256_castsi256_si128(safe), 8));
      _mm256_storeu_si256(out + 1,
                          _mm256_i32gather_epi64(wide, _mm256_extracti128_si256(safe, 1), 8));
    }
  }
  const auto rest = kBytes == 4 ? kPortableKernels.gather4 : kPortableKernels.gather8;
  return _mm256_testz_si256(wrong, wrong) != 0 && rest(items, size, indices, count, to);
}

}  // namespace

const Kernels& native_kernels() {
  static constexpr Kernels kAvx2{"avx2", unpack_avx2, gather_avx2<4>, gather_avx2<8>};
  return kAvx2;
}

}  // namespace batchmill::tables

#endif
