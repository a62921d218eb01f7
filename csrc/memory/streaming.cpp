#include "memory/streaming.h"

#include <algorithm>
#include <cstring>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace batchmill {

#ifdef __x86_64__

void copy_streaming(uint8_t* to, Bytes from) {
  size_t at = std::min(from.size(), (0 - reinterpret_cast<uintptr_t>(to)) % kCacheLine);
  std::memcpy(to, from.data(), at);
  for (; at + kCacheLine <= from.size(); at += kCacheLine) {
    const auto* const source = reinterpret_cast<const __m128i*>(from.data() + at);
    auto* const target = reinterpret_cast<__m128i*>(to + at);
    for (size_t i = 0; i < kCacheLine / sizeof(__m128i); ++i) {
      _mm_stream_si128(target + i, _mm_loadu_si128(source + i));
    }
  }
  std::memcpy(to + at, from.data() + at, from.size() - at);
  _mm_sfence();  // Locks do not order these stores.
}

#else

// Arm cores switch to streaming by themselves when whole lines are written.
void copy_streaming(uint8_t* to, Bytes from) { std::memcpy(to, from.data(), from.size()); }

#endif

}  // namespace batchmill
