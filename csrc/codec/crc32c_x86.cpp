#include "codec/crc32c.h"

#ifdef __x86_64__

#include <immintrin.h>

#include <algorithm>

namespace batchmill {
namespace {

// The instruction takes three cycles but can start every cycle, so data is cut into three lanes.
constexpr size_t kLongestLane = 128;  // In words of 8 bytes.

// kAdvance[n] is x^(64n - 33): multiplying by it moves a register past n words of zeros.
constexpr auto kAdvance = [] {
  std::array<uint32_t, (2 * kLongestLane) + 1> powers{0, 1};
  for (size_t n = 2; n < powers.size(); ++n) {
    uint32_t power = powers[n - 1];
    for (int byte = 0; byte < 8; ++byte) power = (power >> 8) ^ kCrc32cTable[power & 0xff];
    powers[n] = power;
  }
  return powers;
}();

[[gnu::target("pclmul")]] uint64_t advanced(uint64_t state, size_t words) {
  return _mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128(static_cast<int64_t>(state)),
                                                _mm_cvtsi64_si128(kAdvance[words]), 0));
}

[[gnu::target("sse4.2")]] void step(const uint8_t* at, size_t lane, uint64_t& first,
                                    uint64_t& second, uint64_t& third) {
  first = _mm_crc32_u64(first, load<uint64_t>(at));
  second = _mm_crc32_u64(second, load<uint64_t>(at + lane));
  third = _mm_crc32_u64(third, load<uint64_t>(at + (2 * lane)));
}

// Moves each 16 bytes of `sum` past so many words, and adds what lies there.
[[gnu::target("avx512f,vpclmulqdq")]] __m512i folded(__m512i sum, size_t words, __m512i there) {
  const __m512i factors =
      _mm512_set4_epi64(kAdvance[words], kAdvance[words + 1], kAdvance[words], kAdvance[words + 1]);
  return _mm512_clmulepi64_epi128(sum, factors, 0x00) ^
         _mm512_clmulepi64_epi128(sum, factors, 0x11) ^ there;
}

}  // namespace

// It reads straight on, which the processor's prefetcher can follow.
[[gnu::target("avx512f,vpclmulqdq")]] uint32_t crc32c_wide(Bytes data, uint32_t before) {
  constexpr size_t kAhead = 2048;
  const uint8_t* at = data.data();
  const uint8_t* const end = at + data.size();
  __m512i first = _mm512_loadu_si512(at) ^ _mm512_maskz_set1_epi32(1, static_cast<int>(~before));
  __m512i second = _mm512_loadu_si512(at + 64);
  __m512i third = _mm512_loadu_si512(at + 128);
  __m512i fourth = _mm512_loadu_si512(at + 192);
  for (at += 256; end - at >= 256; at += 256) {
    if (static_cast<size_t>(end - at) > kAhead) prefetch(at + kAhead, 192);
    first = folded(first, 32, _mm512_loadu_si512(at));
    second = folded(second, 32, _mm512_loadu_si512(at + 64));
    third = folded(third, 32, _mm512_loadu_si512(at + 128));
    fourth = folded(fourth, 32, _mm512_loadu_si512(at + 192));
  }
  __m512i sum = folded(folded(first, 8, second), 16, folded(third, 8, fourth));
  for (; end - at >= 64; at += 64) sum = folded(sum, 8, _mm512_loadu_si512(at));
  // Those 64 bytes have the CRC of all that went into them.
  std::array<uint8_t, 128 + kSlack> rest{};
  _mm512_storeu_si512(rest.data(), sum);
  std::copy(at, end, &rest[64]);
  return crc32c_native({rest.data(), static_cast<size_t>(64 + end - at)}, ~uint32_t{0});
}

[[gnu::target("sse4.2,pclmul,bmi2")]] uint32_t crc32c_native(Bytes data, uint32_t before) {
  const uint8_t* at = data.data();
  uint64_t state = ~before;
  if (data.size() < 24) {
    const uint8_t* const end = at + data.size();
    for (; end - at >= 8; at += 8) state = _mm_crc32_u64(state, load<uint64_t>(at));
    for (; at < end; ++at) state = _mm_crc32_u8(static_cast<uint32_t>(state), *at);
    return ~static_cast<uint32_t>(state);
  }

  // Record lengths are random, so what does not fill the lanes is taken first, without branches.
  // The odd bytes become the end of a word, since leading zeros leave a zero register as it is.
  const size_t odd_bits = 8 * (data.size() % 8);
  const uint64_t odd = ((load<uint64_t>(at) ^ state) << 1) << (63 - odd_bits);
  state = _mm_crc32_u64(0, odd) ^ (state >> odd_bits);
  at += data.size() % 8;
  const size_t odd_words = data.size() / 8 % 3;
  const uint64_t after_one = _mm_crc32_u64(state, load<uint64_t>(at));
  const std::array<uint64_t, 3> after{state, after_one,
                                      _mm_crc32_u64(after_one, load<uint64_t>(at + 8))};
  state = after[odd_words];
  at += 8 * odd_words;

  for (size_t left = data.size() / 24; left > 0;) {
    const size_t words = std::min(left, kLongestLane);
    const size_t lane = 8 * words;
    uint64_t second = 0;
    uint64_t third = 0;
    const uint8_t* const end = at + lane;
    // The processor's prefetcher cannot follow lanes this short, so the next three
    // are fetched here, at the pace at which these are read.
    for (const uint8_t* ahead = at + (3 * lane); left > words && at < end;
         ahead += 3 * kCacheLine) {
      prefetch(ahead, 2 * kCacheLine);
      for (size_t word = 0; word < kCacheLine / 8; ++word, at += 8)
        step(at, lane, state, second, third);
    }
    for (; at < end; at += 8) step(at, lane, state, second, third);
    state = _mm_crc32_u64(0, advanced(state, 2 * words) ^ advanced(second, words)) ^ third;
    at += 2 * lane;
    left -= words;
  }
  return ~static_cast<uint32_t>(state);
}

}  // namespace batchmill

#endif
