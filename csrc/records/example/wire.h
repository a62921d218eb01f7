#pragma once

#include <cstdint>
#include <string_view>

#include "base/bytes.h"

// The protobuf wire format. Whatever is not valid is CorruptData.
namespace batchmill::wire {

enum Type : uint8_t { kVarint, kFixed64, kDelimited, kGroupStart, kGroupEnd, kFixed32 };

constexpr uint32_t tag(uint32_t number, Type type) { return (number << 3) | type; }

struct Field {
  uint32_t tag;
  // A delimited field's content, or a number as it is encoded. Empty for a group.
  Bytes bytes;
};

[[noreturn]] void throw_malformed(std::string_view cause);

// Reads a field of any kind and moves past it. `at` is before `end`.
Field read_any_field(const uint8_t*& at, const uint8_t* end);

// The same, and quicker for what nearly all fields are: delimited, with a one-byte tag and a length
// of one or two bytes. Which of the two is as good as random, so it does not branch on that.
// The message must be followed by readable bytes.
[[gnu::always_inline]] inline Field read_field(const uint8_t*& at, const uint8_t* end) {
  const auto word = load<uint32_t>(at);
  const uint32_t two = (word >> 15) & 1;
  const size_t size = ((word >> 8) & 0x7f) | ((word >> 9) & 0x7f80 & (0 - two));
  const uint8_t* const content = at + 2 + two;
  const bool usual = (word & 0x87) == kDelimited && (word & 0xff) != kDelimited && size < 0x4000 &&
                     static_cast<ptrdiff_t>(size) <= end - content;
  if (!usual) [[unlikely]] {
    const uint8_t* next = at;  // Keeps `at` itself in a register.
    const Field field = read_any_field(next, end);
    at = next;
    return field;
  }
  at = content + size;
  return {word & 0xff, {content, size}};
}

template <typename Visit>
[[gnu::always_inline]] inline void for_each_field(Bytes message, const Visit& visit) {
  const uint8_t* const end = message.data() + message.size();
  for (const uint8_t* at = message.data(); at < end;) visit(read_field(at, end));
}

// The value of a kVarint field.
uint64_t varint_of(Field field);

}  // namespace batchmill::wire
