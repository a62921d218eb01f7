#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "memory/buffer.h"
#include "records/example/wire.h"

// The messages of Example and SequenceExample, read as protobuf reads them:
//
//   Example, SequenceExample   1: Features, 2: FeatureLists (the latter only)
//   Features, FeatureLists     1: repeated entry {1: key, 2: Feature or FeatureList}
//   FeatureList                1: repeated Feature
//   Feature                    one of 1: BytesList, 2: FloatList, 3: Int64List
//   the three lists            1: repeated value, packed or not
//
// This reads every valid encoding; usual.h has the quick way through the one that writers use.
namespace batchmill::example {

inline constexpr uint32_t kFirst = wire::tag(1, wire::kDelimited);
inline constexpr uint32_t kSecond = wire::tag(2, wire::kDelimited);
inline constexpr uint32_t kThird = wire::tag(3, wire::kDelimited);

// Numbered as the fields of Feature.
enum class Kind : uint8_t { kNone, kBytes, kFloat, kInt64 };

std::string_view name_of(Kind kind);

// Keeps alive the messages that had to be joined from several pieces.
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

Entry read_entry(Bytes entry, Scratch& scratch);
Feature read_feature(Bytes feature, Scratch& scratch);

// Calls visit(bytes) for each step of a FeatureList, or each string of a BytesList.
template <typename Visit>
void for_each_member(Bytes list, const Visit& visit) {
  wire::for_each_field(list, [&](wire::Field field) {
    if (field.tag == kFirst) visit(field.bytes);
  });
}

// Calls visit(is_list, entry) for each feature and feature list. A later entry replaces an earlier
// one with its key.
template <typename Visit>
void for_each_entry(Bytes record, Scratch& scratch, const Visit& visit) {
  wire::for_each_field(record, [&](wire::Field map) {
    if (map.tag != kFirst && map.tag != kSecond) return;
    for_each_member(map.bytes,
                    [&](Bytes entry) { visit(map.tag == kSecond, read_entry(entry, scratch)); });
  });
}

uint64_t count_values(Feature feature);

}  // namespace batchmill::example
