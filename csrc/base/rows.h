#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace batchmill {

// Consecutive rows; never none.
struct Range {
  uint64_t first;
  uint64_t count;
  uint64_t end() const { return first + count; }
};

// Rows in the order wanted, repeats allowed. A batch in file order is one range, and a shuffled
// batch has a range for each row.
using Rows = std::span<const Range>;

inline uint64_t count_rows(Rows rows) {
  uint64_t count = 0;
  for (const Range range : rows) count += range.count;
  return count;
}

// Extends the last range if it can.
inline void add_rows(std::vector<Range>& rows, Range range) {
  if (!rows.empty() && rows.back().end() == range.first) {
    rows.back().count += range.count;
  } else if (range.count > 0) {
    rows.push_back(range);
  }
}

// Cuts the rows into tiles, in order. The first has `size` rows, and visit(tile) gives the size of
// the next.
template <typename Visit>
void for_each_tile(Rows rows, uint64_t size, const Visit& visit) {
  std::vector<Range> tile;
  tile.reserve(std::min<uint64_t>(rows.size(), size));
  for (Range range : rows) {
    while (range.count > 0) {
      const uint64_t count = std::min(range.count, size);
      tile.push_back({range.first, count});
      range = {range.first + count, range.count - count};
      size -= count;
      if (size > 0) continue;
      size = visit(Rows(tile));
      tile.clear();
    }
  }
  if (!tile.empty()) visit(Rows(tile));
}

// Gives the first `count` items, or as many as there are, and leaves the rest.
template <typename T>
std::span<T> take_first(std::span<T>& items, size_t count) {
  const auto first = items.first(std::min(count, items.size()));
  items = items.subspan(first.size());
  return first;
}

inline bool ascends(Rows rows) { return std::ranges::is_sorted(rows, {}, &Range::first); }

// With the first row of each part in `starts`, gives the part that holds `row`; never an empty one.
// It has no branch to mispredict, since shuffled reads ask once a row.
inline size_t part_of(std::span<const uint64_t> starts, uint64_t row) {
  size_t part = 0;
  for (size_t left = starts.size(); left > 1; left -= left / 2) {
    part += starts[part + (left / 2)] <= row ? left / 2 : 0;
  }
  return part;
}

// Cuts the rows where parts end, and calls visit(part, rows counted from the part's start) in
// order. `bounds` has the first row of each part, and then the total.
template <typename Visit>
void for_each_part(std::span<const uint64_t> bounds, Rows rows, const Visit& visit) {
  for (Range range : rows) {
    while (range.count > 0) {
      const size_t part = part_of(bounds, range.first);
      const uint64_t count = std::min(range.count, bounds[part + 1] - range.first);
      visit(part, Range{range.first - bounds[part], count});
      range = {range.first + count, range.count - count};
    }
  }
}

}  // namespace batchmill
