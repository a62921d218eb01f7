#include "records/example/messages.h"

#include <algorithm>
#include <array>

namespace batchmill::example {
namespace {

// Messages merge by being joined, as long as each is whole.
void append_message(Buffer& merged, Bytes message) {
  wire::for_each_field(message, [](wire::Field /*checked*/) {});
  merged.append(message);
}

void append_numbers(Buffer& packed, Kind kind, Bytes list) {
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

Entry read_unusual_entry(Bytes entry, Scratch& scratch) {
  Bytes key = entry.first(0);
  Buffer value(0);
  wire::for_each_field(entry, [&](wire::Field field) {
    if (field.tag == kFirst) key = field.bytes;
    if (field.tag == kSecond) append_message(value, field.bytes);
  });
  if (value.size() == 0) return {key, entry.first(0)};
  return {key, scratch.emplace_back(std::move(value)).bytes()};
}

Feature read_unusual_feature(Bytes feature, Scratch& scratch) {
  Kind kind = Kind::kNone;
  Buffer values;
  wire::for_each_field(feature, [&](wire::Field list) {
    if (list.tag != kFirst && list.tag != kSecond && list.tag != kThird) return;
    if (const auto next = static_cast<Kind>(list.tag >> 3); std::exchange(kind, next) != next) {
      values.truncate(0);
    }
    if (kind == Kind::kBytes) {
      append_message(values, list.bytes);
    } else {
      append_numbers(values, kind, list.bytes);
    }
  });
  if (values.size() == 0) return {kind, {}};
  return {kind, scratch.emplace_back(std::move(values)).bytes()};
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
