#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace batchmill {

static_assert(std::endian::native == std::endian::little && sizeof(size_t) == 8,
              "batchmill runs on 64-bit little-endian machines");

using Bytes = std::span<const uint8_t>;

// Every mapped file and Buffer is followed by this many readable bytes of no meaning, so a kernel
// may load a whole vector at any address inside them.
inline constexpr size_t kSlack = 128;

inline constexpr size_t kCacheLine = 64;

// Unaligned, little-endian.
template <typename T>
T load(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
void store(uint8_t* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// Whether [offset, offset + size) lies in [0, total), without overflow.
inline bool inside(uint64_t offset, uint64_t size, uint64_t total) {
  return offset <= total && size <= total - offset;
}

inline uint64_t ceil_div(uint64_t a, uint64_t b) { return (a / b) + (a % b != 0 ? 1 : 0); }

// Always inlined, because GCC deletes calls to a function that only prefetches.
[[gnu::always_inline]] inline void prefetch(const uint8_t* from, size_t size) {
  for (size_t at = 0; at < size; at += kCacheLine) __builtin_prefetch(from + at);
  __builtin_prefetch(from + size);
}

template <typename T>
void prefetch_object(const T& object) {
  const auto* const bytes = reinterpret_cast<const uint8_t*>(&object);
  for (size_t at = 0; at < sizeof(T); at += kCacheLine) __builtin_prefetch(bytes + at);
}

}  // namespace batchmill
