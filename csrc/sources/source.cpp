#include "sources/source.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace batchmill {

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
  std::vector<size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return rows[a].first < rows[b].first; });

  std::vector<Range> ascending;
  std::vector<uint64_t> landed_at(rows.size());
  uint64_t filled = 0;
  for (const size_t i : order) {
    add_rows(ascending, rows[i]);
    landed_at[i] = std::exchange(filled, filled + rows[i].count);
  }
  std::vector<Column> sorted(schema.size());
  fill(ascending, sorted);

  for (size_t column = 0; column < schema.size(); ++column) {
    out[column].values.reserve(sorted[column].values.size());
    for (size_t i = 0; i < rows.size(); ++i) {
      out[column].append_rows(schema[column], sorted[column], landed_at[i], rows[i].count);
    }
  }
}

}  // namespace batchmill
