#pragma once

#include <cstddef>
#include <cstdint>

// The part of zlib-ng's native interface that we call. The archive we link has no header for it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

struct zng_stream {
  const uint8_t* next_in;
  uint32_t avail_in;
  size_t total_in;
  uint8_t* next_out;
  uint32_t avail_out;
  size_t total_out;
  const char* msg;
  void* state;
  void* zalloc;
  void* zfree;
  void* opaque;
  int data_type;
  uint32_t adler;
  unsigned long reserved;
};

int32_t zng_inflateInit2(zng_stream* stream, int32_t window_bits);
int32_t zng_inflateReset2(zng_stream* stream, int32_t window_bits);
int32_t zng_inflatePrime(zng_stream* stream, int32_t bits, int32_t value);
int32_t zng_inflateSetDictionary(zng_stream* stream, const uint8_t* dictionary, uint32_t size);
int32_t zng_inflateGetDictionary(zng_stream* stream, uint8_t* dictionary, uint32_t* size);
int32_t zng_inflate(zng_stream* stream, int32_t flush);
int32_t zng_inflateEnd(zng_stream* stream);
const char* zlibng_version();
}
// NOLINTEND(readability-identifier-naming)

namespace batchmill::zng {

inline constexpr int32_t kNoFlush = 0;
inline constexpr int32_t kFinish = 4;
inline constexpr int32_t kBlock = 5;

inline constexpr int32_t kOk = 0;
inline constexpr int32_t kStreamEnd = 1;
inline constexpr int32_t kMemoryError = -4;
inline constexpr int32_t kBufferError = -5;

// Values of window_bits.
inline constexpr int32_t kRaw = -15;
inline constexpr int32_t kZlib = 15;
inline constexpr int32_t kGzip = 31;

}  // namespace batchmill::zng
