#include "columns/column.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace batchmill {

uint64_t ColumnType::item_values() const {
  return std::accumulate(shape.begin(), shape.end(), uint64_t{1}, std::multiplies());
}

void Column::append_rows(const ColumnType& type, const Column& from, uint64_t first,
                         uint64_t count) {
  for (size_t level = type.depth; level-- > 0 && count > 0;) {
    const auto ends = from.offsets[level].as<int64_t>().subspan(first, count + 1);
    for (size_t i = 0; i < count; ++i) end_list(level, ends[i + 1] - ends[i]);
    first = ends.front();
    count = ends.back() - ends.front();
  }
  if (count == 0) return;
  const uint64_t item = type.item_bytes();
  values.append(from.values.bytes().subspan(first * item, count * item));
}

void Column::clear() {
  values.truncate(0);
  sides.clear();
  unsized_rows = 0;
  for (Buffer& ends : offsets) ends.truncate(0);
}

bool offsets_fit(std::span<const std::span<const int64_t>> levels, uint64_t items, uint64_t rows) {
  for (const auto ends : levels) {
    if (ends.empty() || ends.front() < 0 || !std::is_sorted(ends.begin(), ends.end()) ||
        static_cast<uint64_t>(ends.back()) > items) {
      return false;
    }
    items = ends.size() - 1;
  }
  return items == rows;
}

}  // namespace batchmill
