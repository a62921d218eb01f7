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

// Reads a field and moves past it. `at` is before `end`.
Field read_field(const uint8_t*& at, const uint8_t* end);

template <typename Visit>
void for_each_field(Bytes message, const Visit& visit) {
  const uint8_t* const end = message.data() + message.size();
  for (const uint8_t* at = message.data(); at < end;) visit(read_field(at, end));
}

// The value of a kVarint field.
uint64_t varint_of(Field field);

}  // namespace batchmill::wire
