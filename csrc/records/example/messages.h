#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "columns/buffer.h"
#include "records/example/wire.h"

// The messages of Example and SequenceExample, read as protobuf reads them:
//
//   Example, SequenceExample   1: Features, 2: FeatureLists (the latter only)
//   Features, FeatureLists     1: repeated entry {1: key, 2: Feature or FeatureList}
//   FeatureList                1: repeated Feature
//   Feature                    one of 1: BytesList, 2: FloatList, 3: Int64List
//   the three lists            1: repeated value, packed or not
//
// The usual encodings are read in place. Any other is rewritten as the usual one into a Scratch.
namespace batchmill::example {

inline constexpr uint32_t kFirst = wire::tag(1, wire::kDelimited);
inline constexpr uint32_t kSecond = wire::tag(2, wire::kDelimited);
inline constexpr uint32_t kThird = wire::tag(3, wire::kDelimited);

// Numbered as the fields of Feature.
enum class Kind : uint8_t { kNone, kBytes, kFloat, kInt64 };

std::string_view name_of(Kind kind);

// Keeps rewritten messages alive.
using Scratch = std::vector<Buffer>;

struct Entry {
  Bytes key;
  Bytes value;  // Its address is never null.
};

struct Feature {
  Kind kind = Kind::kNone;
  // The packed numbers, or the BytesList message.
  Bytes values;
};

Entry read_unusual_entry(Bytes entry, Scratch& scratch);
Feature read_unusual_feature(Bytes feature, Scratch& scratch);

[[gnu::always_inline]] inline Entry read_entry(Bytes entry, Scratch& scratch) {
  const uint8_t* const start = entry.data();
  const uint8_t* const end = start + entry.size();
  const size_t key_size = start[1];
  if (start[0] == kFirst && key_size < 0x80 && key_size + 2 < entry.size()) [[likely]] {
    const uint8_t* at = start + 2 + key_size;
    const wire::Field value = wire::read_field(at, end);
    if (value.tag == kSecond && at == end) [[likely]] {
      return {{start + 2, key_size}, value.bytes};
    }
  }
  return read_unusual_entry(entry, scratch);
}

[[gnu::always_inline]] inline Feature read_feature(Bytes feature, Scratch& scratch) {
  if (feature.empty()) return {};
  const uint8_t* at = feature.data();
  const uint8_t* const end = at + feature.size();
  const wire::Field list = wire::read_field(at, end);
  if (at == end && (list.tag == kFirst || list.tag == kSecond || list.tag == kThird)) [[likely]] {
    const auto kind = static_cast<Kind>(list.tag >> 3);
    if (kind == Kind::kBytes || list.bytes.empty()) return {kind, list.bytes};
    at = list.bytes.data();
    const wire::Field packed = wire::read_field(at, end);
    if (packed.tag == kFirst && at == end) [[likely]] {
      return {kind, packed.bytes};
    }
  }
  return read_unusual_feature(feature, scratch);
}

// Calls visit(bytes) for each step of a FeatureList, or each string of a BytesList.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_member(Bytes list, const Visit& visit) {
  wire::for_each_field(list, [&](wire::Field field) __attribute__((always_inline)) {
    if (field.tag == kFirst) visit(field.bytes);
  });
}

// Calls visit(is_list, entry) for each feature and feature list. A later entry replaces an earlier
// one with its key.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_entry(Bytes record, Scratch& scratch,
                                                  const Visit& visit) {
  wire::for_each_field(record, [&](wire::Field map) __attribute__((always_inline)) {
    if (map.tag != kFirst && map.tag != kSecond) return;
    for_each_member(map.bytes, [&](Bytes entry) __attribute__((always_inline)) {
      visit(map.tag == kSecond, read_entry(entry, scratch));
    });
  });
}

uint64_t count_values(Feature feature);

}  // namespace batchmill::example
