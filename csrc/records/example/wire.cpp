#include "records/example/wire.h"

#include <array>

#include "base/error.h"
#include "records/example/varint.h"

namespace batchmill::wire {
namespace {

constexpr size_t kDeepestGroup = 100;  // As in protobuf's own parsers.

uint64_t take_varint(const uint8_t*& at, const uint8_t* end) {
  uint64_t value = 0;
  if (!read_varint(at, end, value)) throw_malformed("a number is cut or too long");
  return value;
}

Bytes take_bytes(const uint8_t*& at, const uint8_t* end, uint64_t size) {
  if (size > static_cast<uint64_t>(end - at)) throw_malformed("a field runs past its message");
  at += size;
  return {at - size, size};
}

// Treats the start and the end of a group as fields.
Field read_token(const uint8_t*& at, const uint8_t* end) {
  const uint64_t wide = take_varint(at, end);
  if (wide >> 3 == 0 || wide > UINT32_MAX) throw_malformed("a field has no valid number");
  const auto tag = static_cast<uint32_t>(wide);
  const uint8_t* const start = at;
  switch (tag & 7) {
    case kVarint:
      take_varint(at, end);
      return {tag, {start, at}};
    case kFixed64:
      return {tag, take_bytes(at, end, 8)};
    case kFixed32:
      return {tag, take_bytes(at, end, 4)};
    case kDelimited: {
      const uint64_t size = take_varint(at, end);
      return {tag, take_bytes(at, end, size)};
    }
    case kGroupStart:
    case kGroupEnd:
      return {tag, {}};
    default:
      throw_malformed("a field has no valid type");
  }
}

void skip_group(uint32_t start_tag, const uint8_t*& at, const uint8_t* end) {
  std::array<uint32_t, kDeepestGroup> open{start_tag >> 3};
  for (size_t depth = 1; depth > 0;) {
    const uint32_t tag = read_token(at, end).tag;
    if ((tag & 7) == kGroupStart) {
      if (depth == kDeepestGroup) throw_malformed("groups nest more than 100 deep");
      open[depth++] = tag >> 3;
    } else if ((tag & 7) == kGroupEnd && open[--depth] != tag >> 3) {
      throw_malformed("a group ends that did not start");
    }
  }
}

}  // namespace

void throw_malformed(std::string_view cause) {
  throw CorruptData(message("not a valid Example or SequenceExample (", cause,
                            "). Records of another kind can be read with raw=True"));
}

Field read_field(const uint8_t*& at, const uint8_t* end) {
  const Field field = read_token(at, end);
  if ((field.tag & 7) == kGroupStart) skip_group(field.tag, at, end);
  if ((field.tag & 7) == kGroupEnd) throw_malformed("a group ends that did not start");
  return field;
}

uint64_t varint_of(Field field) {
  const uint8_t* at = field.bytes.data();
  return take_varint(at, at + field.bytes.size());
}

}  // namespace batchmill::wire
