#include "tables/parquet/nesting.h"

#include <bit>

#include "tables/parquet/encodings.h"

namespace batchmill::tables::parquet {

uint64_t Nesting::add(const PageParts& page, uint64_t count) {
  const size_t lists = leaf_.filled.size();
  Level& values = levels_.at(lists);
  const uint64_t before = values.slots - values.missing.size();
  if (values.slots + count > INT32_MAX) throw Unsupported("a row's pages have over 2**31 values");
  if (leaf_.most_defined == 0 || count == 0) {
    values.slots += count;
    return count;
  }
  Buffer repeated;
  Buffer defined;
  if (lists > 0) decode_levels(page.repetition, lists, count, repeated);
  decode_levels(page.definition, leaf_.most_defined, count, defined);

  // Most entries only add a value to the innermost list. Those are passed eight at a time.
  constexpr uint64_t kEachByte = 0x0101010101010101;
  const auto unusual = [&](uint64_t at) {
    const uint64_t other = load<uint64_t>(defined.data() + at) ^ (leaf_.most_defined * kEachByte);
    return lists > 0 ? other | (load<uint64_t>(repeated.data() + at) ^ (lists * kEachByte)) : other;
  };
  for (uint64_t at = 0; at < count; ++at) {
    const uint64_t first = at;
    if (lists == 0 || last_defined_ >= leaf_.filled.back()) {
      while (at < count && unusual(at) == 0) at += 8;
      at = at < count ? std::min(count, at + (std::countr_zero(unusual(at)) / 8)) : count;
    }
    values.slots += at - first;
    if (at < count) add_one(lists > 0 ? repeated.data()[at] : 0, defined.data()[at]);
  }
  return values.slots - values.missing.size() - before;
}

void Nesting::add_one(uint8_t repeated, uint8_t defined) {
  const std::vector<uint8_t>& filled = leaf_.filled;
  if (repeated > filled.size() || defined > leaf_.most_defined ||
      (repeated > 0 && std::min(defined, last_defined_) < filled[repeated - 1])) {
    throw CorruptData("its levels are damaged");
  }
  last_defined_ = defined;
  for (size_t number = repeated; number < filled.size(); ++number) {
    Level& own = levels_[number];
    own.starts.push(static_cast<uint32_t>(levels_[number + 1].slots));
    if (defined + 1 < filled[number]) own.missing.push_back(own.slots);
    ++own.slots;
    if (defined < filled[number]) return;
  }
  Level& values = levels_[filled.size()];
  if (defined < leaf_.most_defined) values.missing.push_back(values.slots);
  ++values.slots;
}

}  // namespace batchmill::tables::parquet
