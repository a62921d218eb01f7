#include "records/example/varint.h"

#ifdef __x86_64__

#include <immintrin.h>

namespace batchmill {
namespace {

[[gnu::target("avx2")]] uint64_t top_bits(const uint8_t* at) {
  const auto* const vectors = reinterpret_cast<const __m256i*>(at);
  const auto low = static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_loadu_si256(vectors)));
  const auto high = static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_loadu_si256(vectors + 1)));
  return low | (static_cast<uint64_t>(high) << 32);
}

// Each lane starts with a varint. Multiplications join its groups; pext is slow on older AMD cores.
[[gnu::target("avx2")]] __m256i decode_lanes(__m256i lanes) {
  const __m256i more = _mm256_set1_epi8(static_cast<char>(0x80));
  const __m256i ends = _mm256_andnot_si256(lanes, more);
  const __m256i to_first_end =
      _mm256_xor_si256(ends, _mm256_sub_epi64(ends, _mm256_set1_epi64x(1)));
  const __m256i groups = _mm256_andnot_si256(more, _mm256_and_si256(lanes, to_first_end));
  const __m256i pairs =
      _mm256_maddubs_epi16(_mm256_set1_epi16(static_cast<int16_t>(0x8001)), groups);
  const __m256i halves = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x40000001));
  return _mm256_or_si256(_mm256_blend_epi32(halves, _mm256_setzero_si256(), 0xaa),
                         _mm256_slli_epi64(_mm256_srli_epi64(halves, 32), 28));
}

// The 8 bytes at the lowest bit of `starts`, which it clears, in every lane.
[[gnu::target("avx2,bmi")]] __m256i take_start(const uint8_t* at, uint64_t& starts) {
  const auto word = load<int64_t>(at + _tzcnt_u64(starts));
  starts = _blsr_u64(starts);
  return _mm256_set1_epi64x(word);
}

}  // namespace

[[gnu::target("avx2,bmi,bmi2,popcnt")]] uint64_t* decode_varints_native(Bytes packed,
                                                                        uint64_t* out) {
  const uint8_t* at = packed.data();
  const uint8_t* const end = at + packed.size();
  while (at < end) {
    const uint64_t valid = _bzhi_u64(~uint64_t{0}, end - at < 64 ? end - at : 64);
    const uint64_t more = top_bits(at) & valid;
    const uint64_t ends = valid & ~more;
    if (ends == ~uint64_t{0}) {
      for (size_t i = 0; i < 64; i += 4) {
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + i),
                            _mm256_cvtepu8_epi64(_mm_loadu_si32(at + i)));
      }
      at += 64;
      out += 64;
    } else if (ends == 0 || has_long_varint(more)) {
      if (!decode_slowly(at, end, out)) return nullptr;
    } else {
      // Four at a time; what the last round decodes too many is overwritten or ignored.
      uint64_t* const filled = out + _mm_popcnt_u64(ends);
      for (uint64_t starts = (ends << 1) | 1; out < filled; out += 4) {
        __m256i lanes = take_start(at, starts);
        lanes = _mm256_blend_epi32(lanes, take_start(at, starts), 0x0c);
        lanes = _mm256_blend_epi32(lanes, take_start(at, starts), 0x30);
        lanes = _mm256_blend_epi32(lanes, take_start(at, starts), 0xc0);
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), decode_lanes(lanes));
      }
      out = filled;
      at += std::bit_width(ends);
    }
  }
  return out;
}

}  // namespace batchmill

#endif
