// An LZF stream is a run of tokens, told apart by the top three bits of their first byte:
//   000LLLLL                    L + 1 literal bytes follow
//   LLLDDDDD DDDDDDDD           copy L + 2 bytes from D + 1 bytes back
//   111DDDDD LLLLLLLL DDDDDDDD  copy L + 9 bytes from D + 1 bytes back
#include "codec/lzf.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace batchmill {
namespace {

constexpr size_t kFirstMatch = 32;
constexpr size_t kFirstLongMatch = 7 << 5;
constexpr size_t kLongestMatch = 255 + 9;
constexpr size_t kStep = 16;  // bytes moved at once

struct Position {
  size_t in = 0;
  size_t out = 0;
};

bool decode_rest(Bytes in, std::span<uint8_t> out, Position at) {
  const auto next = [&] { return static_cast<size_t>(in[at.in++]); };
  while (at.in < in.size()) {
    const size_t token = next();
    if (token < kFirstMatch) {
      const size_t length = token + 1;
      if (length > in.size() - at.in || length > out.size() - at.out) return false;
      std::memcpy(&out[at.out], &in[at.in], length);
      at.in += length;
      at.out += length;
      continue;
    }
    const bool is_long = token >= kFirstLongMatch;
    if (in.size() - at.in < (is_long ? 2U : 1U)) return false;
    const size_t length = (token >> 5) + 2 + (is_long ? next() : 0);
    const size_t distance = ((token & 31) << 8) + next() + 1;
    if (distance > at.out || length > out.size() - at.out) return false;
    for (const size_t end = at.out + length; at.out < end; ++at.out) {
      out[at.out] = out[at.out - distance];
    }
  }
  return at.out == out.size();
}

void move_step(uint8_t* to, const uint8_t* from) {
  std::array<uint8_t, kStep> held;  // NOLINT(*-member-init)
  std::memcpy(held.data(), from, kStep);
  std::memcpy(to, held.data(), kStep);
}

// Copies a match that may overlap itself, and up to kStep bytes more.
void repeat(uint8_t* to, size_t distance, size_t length) {
  const uint8_t* from = to - distance;
  const uint8_t* const end = to + length;
  for (; distance < kStep && to < end; distance *= 2) {
    move_step(to, from);
    to += distance;
  }
  for (; to < end; to += kStep) move_step(to, to - distance);
}

}  // namespace

bool decode_lzf_plain(Bytes in, std::span<uint8_t> out) { return decode_rest(in, out, {}); }

// Whether the next token is a literal or a match cannot be predicted, so short ones of both kinds
// take one path, on which masks choose the source and the length.
bool decode_lzf(Bytes in, std::span<uint8_t> out) {
  Position at;
  while (at.in + 1 + 2 * kStep <= in.size() && at.out + kLongestMatch + kStep <= out.size()) {
    const uint8_t* const source = &in[at.in];
    uint8_t* const target = &out[at.out];
    const auto token = static_cast<size_t>(source[0]);
    const size_t high = (token & 31) << 8;
    if (token >= kFirstLongMatch) [[unlikely]] {
      const size_t length = static_cast<size_t>(source[1]) + 9;
      const size_t distance = high + static_cast<size_t>(source[2]) + 1;
      if (distance > at.out) return false;
      repeat(target, distance, length);
      at.in += 3;
      at.out += length;
      continue;
    }
    const size_t literal = 0 - static_cast<size_t>(token < kFirstMatch);  // all ones, or zero
    const size_t distance = (high + static_cast<size_t>(source[1]) + 1) & ~literal;
    const size_t match_length = ((token >> 5) + 2) & ~literal;
    if (distance > at.out) [[unlikely]] {
      return false;
    }
    if (distance < match_length) [[unlikely]] {
      repeat(target, distance, match_length);
    } else {
      const uintptr_t from = (reinterpret_cast<uintptr_t>(source + 1) & literal) |
                             (reinterpret_cast<uintptr_t>(target - distance) & ~literal);
      move_step(target, reinterpret_cast<const uint8_t*>(from));  // NOLINT(*-no-int-to-ptr)
      move_step(target + kStep, source + 1 + kStep);
    }
    at.in += 2 + (token & literal);
    at.out += match_length + ((token + 1) & literal);
  }
  return decode_rest(in, out, at);
}

}  // namespace batchmill
