#pragma once

#include <bit>
#include <cstdint>

#include "records/example/messages.h"
#include "records/example/varint.h"

// The quick way through Examples that are encoded as every known writer encodes them. Whatever it
// does not expect, valid or not, it leaves to its plain twin in messages.h.
//
// It loads whole words, so what it reads must be followed by kSlack readable bytes. It works on
// bare pointers, because GCC passes spans through memory here, which triples the time.
namespace batchmill::example::usual {

// Moves past a delimited field's one-byte tag and its length, and gives that length. The caller
// checks it against what is left, and so also rejects the huge one that a long varint gives.
[[gnu::always_inline]] inline size_t take_header(const uint8_t*& at) {
  const auto word = load<uint64_t>(at + 1);
  if ((word & 0x8080) == 0x8080) [[unlikely]] {
    const uint64_t ends = ~word & 0x8080808080;
    if (ends == 0) return size_t{1} << 62;
    at += 2 + (std::countr_zero(ends) / 8);
    return join_groups(word & (ends ^ (ends - 1)));
  }
  // One byte or two is as good as random, so there is no branch on it.
  const uint64_t two = (word >> 7) & 1;
  at += 2 + two;
  return (word & 0x7f) | ((word >> 1) & 0x3f80 & (0 - two));
}

// If [at, end) is exactly one field with this tag, moves to its content.
[[gnu::always_inline]] inline bool unwrap(const uint8_t*& at, const uint8_t* end, uint32_t tag) {
  if (at == end || *at != tag) return false;
  const size_t size = take_header(at);
  return static_cast<ptrdiff_t>(size) == end - at;
}

// Calls visit(is_list, key, key_size, value, value_size) for the entries, until that gives false
// or something is unusual. Gives whether it got to the end.
template <typename Visit>
bool for_each_entry(Bytes record, const Visit& visit) {
  const uint8_t* at = record.data();
  for (const uint8_t* const end = at + record.size(); at < end;) {
    const bool is_list = *at == kSecond;
    if (!is_list && *at != kFirst) return false;
    const size_t map_size = take_header(at);
    if (static_cast<ptrdiff_t>(map_size) > end - at) return false;

    for (const uint8_t* const map_end = at + map_size; at < map_end;) {
      if (*at != kFirst) return false;
      const size_t size = take_header(at);
      if (static_cast<ptrdiff_t>(size) > map_end - at) return false;
      const uint8_t* const key = at + 2;
      const size_t key_size = at[1];
      if (at[0] != kFirst || key_size >= 0x80 || key_size + 2 > size) return false;
      const uint8_t* value = key + key_size;
      at += size;
      if (!unwrap(value, at, kSecond)) return false;
      if (!visit(is_list, key, key_size, value, static_cast<size_t>(at - value))) return false;
    }
  }
  return true;
}

// The whole Feature of a single float is 4 known bytes and the value.
[[gnu::always_inline]] inline bool lone_float(const uint8_t* feature, size_t size, uint8_t* to) {
  if (size != 8 || load<uint32_t>(feature) != 0x04'0a'06'12) return false;
  std::memcpy(to, feature + 4, 4);
  return true;
}

// That of a single integer is 4 bytes that follow from its size, and the varint.
[[gnu::always_inline]] inline bool lone_integer(const uint8_t* feature, size_t size, uint8_t* to) {
  size -= 4;
  if (size - 1 >= 8 || load<uint32_t>(feature) != 0x00'0a'02'1a + (size * 0x01'00'01'00)) {
    return false;
  }
  const uint64_t mask = ~uint64_t{0} >> (64 - (8 * size));
  const uint64_t word = load<uint64_t>(feature + 4) & mask;
  store(to, join_groups(word));
  return (word & kMoreBits) == ((mask >> 8) & kMoreBits);
}

}  // namespace batchmill::example::usual
