#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace batchmill {

// Reads one varint and moves past it. Gives false if it is cut off by `end` or over ten bytes.
inline bool read_varint(const uint8_t*& at, const uint8_t* end, uint64_t& value) {
  value = 0;
  for (int shift = 0; shift < 70 && at < end; shift += 7) {
    const uint8_t byte = *at++;
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

inline constexpr uint64_t kMoreBits = 0x8080808080808080;

// Joins the seven-bit groups of a varint of up to 8 bytes. The bytes after it must be zero.
inline uint64_t join_groups(uint64_t word) {
  word = (word & 0x007f007f007f007f) | ((word & 0x7f007f007f007f00) >> 1);
  word = (word & 0x00003fff00003fff) | ((word & 0x3fff00003fff0000) >> 2);
  return (word & 0x000000000fffffff) | ((word & 0x0fffffff00000000) >> 4);
}

// Decodes packed varints, and gives the end of what it wrote, or null if one is cut or too long.
// `packed` must be followed by kSlack readable bytes, and `out` have room for packed.size() values
// and kSlack bytes.
uint64_t* decode_varints(Bytes packed, uint64_t* out);

// The twin that needs no special instructions.
uint64_t* decode_varints_portable(Bytes packed, uint64_t* out);

// Call it only if use_native_kernels().
uint64_t* decode_varints_native(Bytes packed, uint64_t* out);

// Call it only if use_wide_kernels().
uint64_t* decode_varints_wide(Bytes packed, uint64_t* out);

std::string_view varint_kernel();

// For the vector kernels. Bit i of `more` is the top bit of byte i: whether any varint among those
// bytes is longer than the 8 that one lane holds.
inline bool has_long_varint(uint64_t more) {
  more &= more >> 1;
  more &= more >> 2;
  return (more & (more >> 4)) != 0;
}

// For the vector kernels: decodes one by one the varints that start in the next 64 bytes.
inline bool decode_slowly(const uint8_t*& at, const uint8_t* end, uint64_t*& out) {
  for (const uint8_t* const stop = end - at > 64 ? at + 64 : end; at < stop;) {
    if (!read_varint(at, end, *out++)) return false;
  }
  return true;
}

}  // namespace batchmill
