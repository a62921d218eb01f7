#include "records/example/messages.h"

#include <algorithm>
#include <array>

namespace batchmill::example {
namespace {

// Bytes that are nearly always one piece, and then stay where they are.
class Joined {
 public:
  explicit Joined(Bytes empty) : bytes_(empty) {}

  void append(Bytes piece) {
    if (bytes_.empty()) {
      bytes_ = piece;
      return;
    }
    if (copy_.size() == 0) copy_.append(bytes_);
    copy_.append(piece);
    bytes_ = copy_.bytes();
  }

  // Messages merge by being joined, as long as each is whole.
  void append_message(Bytes message) {
    if (!bytes_.empty()) {
      if (copy_.size() == 0) wire::for_each_field(bytes_, [](wire::Field /*checked*/) {});
      wire::for_each_field(message, [](wire::Field /*checked*/) {});
    }
    append(message);
  }

  Bytes finish(Scratch& scratch) && {
    if (copy_.size() > 0) scratch.push_back(std::move(copy_));
    return bytes_;
  }

 private:
  Bytes bytes_;
  Buffer copy_;
};

void append_numbers(Joined& packed, Kind kind, Bytes list) {
  const uint32_t unpacked = wire::tag(1, kind == Kind::kFloat ? wire::kFixed32 : wire::kVarint);
  wire::for_each_field(list, [&](wire::Field field) {
    if ((field.tag != kFirst && field.tag != unpacked) || field.bytes.empty()) return;
    if (kind == Kind::kFloat ? field.bytes.size() % 4 != 0 : field.bytes.back() >= 0x80) {
      wire::throw_malformed("a list ends inside a number");
    }
    packed.append(field.bytes);
  });
}

}  // namespace

std::string_view name_of(Kind kind) {
  return std::array{"", "bytes", "float32", "int64"}[static_cast<size_t>(kind)];
}

Entry read_entry(Bytes entry, Scratch& scratch) {
  Bytes key = entry.first(0);
  Joined value(entry.first(0));
  wire::for_each_field(entry, [&](wire::Field field) {
    if (field.tag == kFirst) key = field.bytes;
    if (field.tag == kSecond) value.append_message(field.bytes);
  });
  return {key, std::move(value).finish(scratch)};
}

Feature read_feature(Bytes feature, Scratch& scratch) {
  Kind kind = Kind::kNone;
  Joined values(Bytes{});
  wire::for_each_field(feature, [&](wire::Field list) {
    if (list.tag != kFirst && list.tag != kSecond && list.tag != kThird) return;
    if (const auto next = static_cast<Kind>(list.tag >> 3); std::exchange(kind, next) != next) {
      values = Joined(Bytes{});
    }
    if (kind == Kind::kBytes) {
      values.append_message(list.bytes);
    } else {
      append_numbers(values, kind, list.bytes);
    }
  });
  return {kind, std::move(values).finish(scratch)};
}

uint64_t count_values(Feature feature) {
  const Bytes values = feature.values;
  if (feature.kind == Kind::kFloat) return values.size() / 4;
  if (feature.kind == Kind::kInt64) {
    return std::count_if(values.begin(), values.end(), [](uint8_t byte) { return byte < 0x80; });
  }
  uint64_t count = 0;
  for_each_member(values, [&](Bytes /*string*/) { ++count; });
  return count;
}

}  // namespace batchmill::example
