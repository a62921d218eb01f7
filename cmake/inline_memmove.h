// Put before each file of Snappy. Its inner loop moves 32 bytes at a time, and for that GCC would
// call the C library.
#pragma once

#include <cstring>

namespace std {

[[gnu::always_inline]] inline void* inline_memmove(void* to, const void* from, size_t size) {
  if (__builtin_constant_p(size) == 0 || size > 64) return memmove(to, from, size);
  char held[64];
  memcpy(held, from, size);
  return memcpy(to, held, size);
}

}  // namespace std

using std::inline_memmove;
#define memmove inline_memmove
