#include "views/views.h"

namespace batchmill {
namespace {

// Where a source cannot leave the values out, about this many bytes of them are read at a time.
constexpr uint64_t kListTileBytes = 256 << 10;

Schema counts_for(const Schema& lists) {
  Schema schema;
  for (const ColumnType& type : lists)
    schema.push_back({type.name, Scalar::kInt64, {}, 0, false, ""});
  return schema;
}

class Lengths final : public Adapter {
 public:
  explicit Lengths(const SourcePtr& source)
      : Adapter(source, counts_for(source->schema()), source->traits()) {}

  void fill(Request request, Inputs& inputs, Columns out) const override {
    std::vector<Column> lists(out.size());
    for (Column& column : lists) column.wants_values = false;
    for_each_tile(request, 1, [&](Request tile) {
      const uint64_t count = count_rows(tile.rows);
      base().fill(tile, inputs, lists);
      uint64_t bytes = 1;
      for (size_t column = 0; column < out.size(); ++column) {
        const auto ends = lists[column].offsets[base().schema()[column].depth - 1].as<int64_t>();
        for (size_t i = 0; i < count; ++i) out[column].values.push(ends[i + 1] - ends[i]);
        bytes += lists[column].values.size();
        lists[column].clear();
      }
      return std::clamp<uint64_t>(kListTileBytes * count / bytes, 1, 2 * count);
    });
  }
};

}  // namespace

SourcePtr lengths(const SourcePtr& base) { return std::make_shared<Lengths>(base); }

}  // namespace batchmill
