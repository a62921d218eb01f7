#include "sources/source.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

namespace batchmill {
namespace {

// The ranges' numbers, by first row. Shuffled rows spread evenly over as many buckets as there are
// ranges, which leaves next to nothing to compare.
std::vector<size_t> ascending_order(Rows rows) {
  const auto [low, high] = std::ranges::minmax(rows, {}, &Range::first);
  const auto shift = std::bit_width((high.first - low.first) / rows.size());
  const auto bucket = [shift, least = low.first](Range r) { return (r.first - least) >> shift; };
  std::vector<size_t> ends(rows.size() + 1);
  for (const Range range : rows) ++ends[bucket(range) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());

  std::vector<size_t> order(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) order[ends[bucket(rows[i])]++] = i;
  for (size_t first = 0; const size_t end : ends) {
    if (end - first > 1) {
      std::sort(order.data() + first, order.data() + end,
                [&](size_t a, size_t b) { return rows[a].first < rows[b].first; });
    }
    first = end;
  }
  return order;
}

// As Column::append_rows for each of `runs`, but a level at a time, which keeps the loops short.
void append_runs(const ColumnType& type, const Column& from, std::vector<Range> runs, Column& out) {
  for (size_t level = type.depth; level-- > 0;) {
    const uint64_t lists = count_rows(runs);
    if (lists == 0) return;
    Buffer& ends = out.offsets[level];
    if (ends.size() == 0) ends.push<int64_t>(0);
    int64_t end = ends.as<int64_t>().back();
    auto* to = reinterpret_cast<int64_t*>(ends.extend(lists * sizeof(int64_t)));
    for (Range& run : runs) {
      const auto own = from.offsets[level].as<int64_t>().subspan(run.first, run.count + 1);
      for (size_t i = 1; i < own.size(); ++i) *to++ = end + own[i] - own[0];
      end += own.back() - own[0];
      run = {static_cast<uint64_t>(own[0]), static_cast<uint64_t>(own.back() - own[0])};
    }
  }
  const uint64_t item = type.item_bytes();
  if (from.values.size() == 0) return;
  uint8_t* to = out.values.extend(count_rows(runs) * item);
  for (const Range run : runs) {
    to = std::copy_n(from.values.data() + (run.first * item), run.count * item, to);
  }
}

}  // namespace

Schema schema_of(std::span<const Output> outputs) {
  Schema schema;
  for (const Output& output : outputs) schema.push_back(output.type);
  return schema;
}

void fill_ascending(const Schema& schema, Rows rows, Columns out,
                    const std::function<void(Rows, Columns)>& fill) {
  if (ascends(rows)) {
    fill(rows, out);
    return;
  }
  std::vector<Range> ascending;
  ascending.reserve(rows.size());
  std::vector<Range> landed(rows.size());
  for (uint64_t filled = 0; const size_t i : ascending_order(rows)) {
    add_rows(ascending, rows[i]);
    landed[i] = {std::exchange(filled, filled + rows[i].count), rows[i].count};
  }
  std::vector<Column> sorted(schema.size());
  for (size_t i = 0; i < schema.size(); ++i) {
    sorted[i].values.reserve(out[i].values.capacity() - out[i].values.size());
  }
  fill(ascending, sorted);
  for (size_t i = 0; i < schema.size(); ++i) append_runs(schema[i], sorted[i], landed, out[i]);
}

}  // namespace batchmill
