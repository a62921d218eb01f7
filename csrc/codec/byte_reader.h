#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/bytes.h"
#include "base/error.h"

namespace batchmill {

// Takes fields off the front of untrusted bytes. Throws CorruptData when they run out.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : rest_(bytes) {}

  Bytes rest() const { return rest_; }

  Bytes take(uint64_t size) {
    if (size > rest_.size()) throw CorruptData("a length in it points past its end");
    const auto taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  ByteReader& skip(uint64_t size) {
    take(size);
    return *this;
  }

  uint64_t big_endian(size_t size) {
    uint64_t value = 0;
    for (const uint8_t byte : take(size)) value = value << 8 | static_cast<uint64_t>(byte);
    return value;
  }

  uint64_t little_endian(size_t size) {
    const auto bytes = take(size);
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i) value |= static_cast<uint64_t>(bytes[i]) << (8 * i);
    return value;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = take(1)[0];
      value |= static_cast<uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    throw CorruptData("a number in it is too long");
  }

  int64_t zigzag() {
    const uint64_t value = varint();
    return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
  }

 private:
  Bytes rest_;
};

}  // namespace batchmill
