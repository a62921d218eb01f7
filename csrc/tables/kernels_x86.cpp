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

// The indices are checked a vector at a time. The gather instructions are slower than plain loads
// on most processors.
template <size_t kBytes>
[[gnu::target("avx2")]] bool gather_avx2(const uint8_t* items, uint32_t size,
                                         const uint8_t* indices, size_t count, uint8_t* to) {
  constexpr size_t kAtOnce = 16;
  const __m256i last = _mm256_set1_epi32(static_cast<int32_t>(size - 1));
  for (; count >= kAtOnce; count -= kAtOnce, indices += 4 * kAtOnce, to += kAtOnce * kBytes) {
    __builtin_prefetch(indices + (8 * kCacheLine));
    const __m256i largest = _mm256_max_epu32(vector_at(indices), vector_at(indices + 32));
    if (_mm256_movemask_epi8(_mm256_cmpeq_epi32(_mm256_max_epu32(largest, last), last)) != -1)
      return false;
#pragma GCC unroll 16
    for (size_t i = 0; i < kAtOnce; ++i) {
      std::memcpy(to + (i * kBytes), items + (load<uint32_t>(indices + (4 * i)) * kBytes), kBytes);
    }
  }
  const auto rest = kBytes == 4 ? kPortableKernels.gather4 : kPortableKernels.gather8;
  return rest(items, size, indices, count, to);
}

}  // namespace

const Kernels& native_kernels() {
  static constexpr Kernels kAvx2{"avx2", unpack_avx2, gather_avx2<4>, gather_avx2<8>};
  return kAvx2;
}

}  // namespace batchmill::tables

#endif
