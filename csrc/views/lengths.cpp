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
    auto keys = inputs.draws;
    for_each_tile(rows, 1, [&](Rows tile) {
      lists.clear();
      inputs.drawing(take_first(keys, count_rows(tile)),
                     [&] { base().fill(tile, inputs, {&lists, 1}); });
      const auto ends = lists.offsets[outermost].as<int64_t>();
      for (size_t i = 1; i < ends.size(); ++i) out[0].values.push(ends[i] - ends[i - 1]);
      const uint64_t count = ends.size() - 1;
      return std::clamp<uint64_t>(kTileBytes * count / (lists.values.size() + 1), 1, 2 * count);
    });
  }
};

}  // namespace

SourcePtr lengths(const SourcePtr& base) { return std::make_shared<Lengths>(base); }

}  // namespace batchmill
