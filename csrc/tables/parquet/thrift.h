#pragma once

#include "codec/byte_reader.h"

namespace batchmill::tables::parquet {

// Reads one value of Thrift's compact protocol, in which Parquet's metadata is. What a visitor does
// not read is skipped. Throws CorruptData for anything that is not as the visitor expects.
class Thrift {
 public:
  explicit Thrift(ByteReader& bytes) : Thrift(bytes, kStruct, 0) {}

  int64_t number() {
    if (type_ == kByte) return static_cast<int8_t>(read(true).take(1)[0]);
    return read(type_ > kByte && type_ < kDouble).zigzag();
  }

  uint64_t count() {
    const int64_t value = number();
    if (value < 0) throw CorruptData("a size in its metadata is negative");
    return value;
  }

  bool flag() {
    read(type_ == kTrue || type_ == kFalse);
    return type_ == kTrue;
  }

  Bytes binary() { return bytes_.take(read(type_ == kBinary).varint()); }

  // Calls visit(id, value) for each.
  template <typename Visit>
  void fields(const Visit& visit) {
    read(type_ == kStruct);
    for (int64_t id = 0;;) {
      const uint8_t head = bytes_.take(1)[0];
      if (head == 0) return;
      id = head >> 4 == 0 ? static_cast<int16_t>(bytes_.zigzag()) : id + (head >> 4);
      Thrift value(bytes_, head & 15, depth_ + 1);
      visit(id, value);
      value.skip();
    }
  }

  template <typename Visit>
  void items(const Visit& visit) {
    const uint8_t head = read(type_ == kList || type_ == kSet).take(1)[0];
    for (uint64_t left = head >> 4 == 15 ? bytes_.varint() : head >> 4; left > 0; --left) {
      Thrift value = item(head & 15);
      visit(value);
      value.skip();
    }
  }

 private:
  enum Type : uint8_t {
    kTrue = 1,
    kFalse,
    kByte,
    kDouble = 7,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid
  };

  Thrift(ByteReader& bytes, uint8_t type, int depth) : bytes_(bytes), type_(type), depth_(depth) {
    if (depth > 32) throw CorruptData("its metadata nests too deep");
  }

  // Outside a struct, a bool takes a byte.
  Thrift item(uint8_t type) { return {bytes_, type <= kFalse ? uint8_t{kByte} : type, depth_ + 1}; }

  ByteReader& read(bool is_expected) {
    if (!is_expected) throw CorruptData("its metadata is damaged");
    is_read_ = true;
    return bytes_;
  }

  void skip();

  ByteReader& bytes_;
  uint8_t type_;
  int depth_;
  bool is_read_ = false;
};

inline void Thrift::skip() {
  if (is_read_ || type_ == kTrue || type_ == kFalse) return;
  if (type_ == kStruct) return fields([](int64_t /*id*/, Thrift& /*value*/) {});
  if (type_ == kList || type_ == kSet) return items([](Thrift& /*value*/) {});
  if (type_ == kBinary) {
    binary();
  } else if (type_ == kDouble || type_ == kUuid) {
    bytes_.skip(type_ == kDouble ? 8 : 16);
  } else if (type_ == kMap) {
    uint64_t left = bytes_.varint();
    for (const uint8_t types = left > 0 ? bytes_.take(1)[0] : 0; left > 0; --left) {
      item(types >> 4).skip();
      item(types & 15).skip();
    }
  } else {
    number();
  }
}

}  // namespace batchmill::tables::parquet
