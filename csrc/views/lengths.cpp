#include "views/views.h"

namespace batchmill {
namespace {

// Where a source cannot leave the values out, about this many bytes of them are read at a time.
constexpr uint64_t kTileBytes = 256 << 10;

class Lengths final : public Adapter {
 public:
  explicit Lengths(const SourcePtr& source)
      : Adapter(source, {{source->schema().at(0).name, Scalar::kInt64, {}, 0, false, ""}},
                source->traits()) {}

  void fill(Rows rows, Inputs& inputs, Columns out) const override {
    const size_t outermost = base().schema()[0].depth - 1;
    Column lists;
    lists.wants_values = false;
    uint64_t tile_rows = 1;
    for (Range rest : rows) {
      while (rest.count > 0) {
        const Range tile{rest.first, std::min(rest.count, tile_rows)};
        rest = {tile.end(), rest.count - tile.count};
        lists.clear();
        base().fill({&tile, 1}, inputs, {&lists, 1});
        const auto ends = lists.offsets[outermost].as<int64_t>();
        for (size_t i = 1; i < ends.size(); ++i) out[0].values.push(ends[i] - ends[i - 1]);
        tile_rows = std::clamp<uint64_t>(kTileBytes * tile.count / (lists.values.size() + 1), 1,
                                         2 * tile_rows);
      }
    }
  }
};

}  // namespace

SourcePtr lengths(const SourcePtr& base) { return std::make_shared<Lengths>(base); }

}  // namespace batchmill
