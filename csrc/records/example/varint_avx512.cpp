#include "records/example/varint.h"

#ifdef __x86_64__

#include <immintrin.h>

#include <array>

// GCC 12 warns of the undefined vectors inside its own intrinsics.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

namespace batchmill {
namespace {

constexpr std::array<uint8_t, 64> ramp(size_t divisor, size_t quotient_step,
                                       size_t remainder_step) {
  std::array<uint8_t, 64> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = (i / divisor * quotient_step) + (i % divisor * remainder_step);
  }
  return bytes;
}

constexpr size_t kWrittenAhead = 2048;
constexpr auto kPositions = ramp(1, 1, 0);
constexpr auto kLaneNumbers = ramp(4, 1, 0);
constexpr auto kPlacesInLane = ramp(4, 0, 1);

// Decodes 16 varints of up to 4 bytes, from number `first` on. `starts` has the position of each.
// Only the values whose bits are set in `wanted` are stored.
[[gnu::target("avx512bw,avx512vbmi"), gnu::always_inline]] inline void decode_sixteen(
    __m512i bytes, __m512i starts, char first, uint32_t wanted, uint64_t* out) {
  const __m512i numbers =
      _mm512_add_epi8(_mm512_loadu_si512(&kLaneNumbers), _mm512_set1_epi8(first));
  const __m512i places =
      _mm512_add_epi8(_mm512_maskz_permutexvar_epi8(~__mmask64{0}, numbers, starts),
                      _mm512_loadu_si512(&kPlacesInLane));
  const __m512i lanes = _mm512_maskz_permutexvar_epi8(~__mmask64{0}, places, bytes);
  const __m512i more = _mm512_set1_epi8(static_cast<char>(0x80));
  const __m512i ends = ~lanes & more;
  const __m512i groups = lanes & ~more & (ends ^ _mm512_sub_epi32(ends, _mm512_set1_epi32(1)));
  const __m512i pairs =
      _mm512_maddubs_epi16(_mm512_set1_epi16(static_cast<int16_t>(0x8001)), groups);
  const __m512i values = _mm512_madd_epi16(pairs, _mm512_set1_epi32(0x40000001));
  _mm512_mask_storeu_epi64(out, wanted, _mm512_cvtepu32_epi64(_mm512_castsi512_si256(values)));
  _mm512_mask_storeu_epi64(out + 8, wanted >> 8,
                           _mm512_cvtepu32_epi64(_mm512_extracti64x4_epi64(values, 1)));
}

}  // namespace

// Numbers of up to 28 bits, which ids and tokens are, go 32 at a time with no branch among them.
[[gnu::target("avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt,lzcnt")]] uint64_t*
decode_varints_wide(Bytes packed, uint64_t* out) {
  const uint8_t* at = packed.data();
  const uint8_t* const end = at + packed.size();
  while (at < end) {
    const __m512i bytes = _mm512_loadu_si512(at);
    const uint64_t valid = _bzhi_u64(~uint64_t{0}, end - at < 64 ? end - at : 64);
    const uint64_t more = _mm512_movepi8_mask(bytes) & valid;
    const uint64_t runs_of_two = more & (more >> 1);
    const uint64_t ends = _pdep_u64(0xffffffff, valid & ~more);
    if (ends == 0 || (runs_of_two & (runs_of_two >> 2)) != 0) [[unlikely]] {
      return decode_varints_native({at, end}, out);
    }
    const __m512i starts =
        _mm512_maskz_compress_epi8((ends << 1) | 1, _mm512_loadu_si512(&kPositions));
    const auto count = static_cast<uint32_t>(_mm_popcnt_u64(ends));
    const auto wanted = static_cast<uint32_t>(_bzhi_u64(~uint64_t{0}, count));
    // A large batch's column is not in the cache yet.
    prefetch(reinterpret_cast<const uint8_t*>(out) + kWrittenAhead, 192);
    decode_sixteen(bytes, starts, 0, wanted, out);
    decode_sixteen(bytes, starts, 16, wanted >> 16, out + 16);
    out += count;
    at += 64 - _lzcnt_u64(ends);
  }
  return out;
}

}  // namespace batchmill

#endif
