#include "base/error.h"
#include "views/views.h"

namespace batchmill {
namespace {

// Rows are read this many at a time, so that their lists are in the cache when they are scattered.
constexpr uint64_t kTileRows = 16;

// Gives how many it placed before one that lies outside the row.
template <typename Value, typename Place>
size_t scatter(std::span<const Place> places, const uint8_t* values, std::span<uint8_t> row) {
  for (size_t i = 0; i < places.size(); ++i) {
    const auto place = static_cast<uint64_t>(places[i]);
    if (place >= row.size() / sizeof(Value)) return i;
    uint8_t* const to = &row[place * sizeof(Value)];
    const auto value = load<Value>(values + (i * sizeof(Value)));
    store(to, static_cast<Value>(load<Value>(to) + value));
  }
  return places.size();
}

template <typename Place>
auto scatter_for(Scalar scalar) {
  if (scalar == Scalar::kFloat32) return scatter<float, Place>;
  if (scalar == Scalar::kFloat64) return scatter<double, Place>;
  if (size_of(scalar) == 1) return scatter<uint8_t, Place>;
  if (size_of(scalar) == 2) return scatter<uint16_t, Place>;
  return size_of(scalar) == 4 ? scatter<uint32_t, Place> : scatter<uint64_t, Place>;
}

template <typename Place>
class Scattered final : public Adapter {
 public:
  Scattered(const SourcePtr& source, ColumnType type)
      : Adapter(source, {std::move(type)}, source->traits()) {}

  void fill(Request request, Inputs& inputs, Columns out) const override {
    const ColumnType& type = schema()[0];
    const auto scatter_row = scatter_for<Place>(type.scalar);
    std::vector<Column> lists(2);
    for_each_tile(request, base().tile_size(inputs, kTileRows), [&](Request tile) {
      for (Column& column : lists) column.clear();
      base().fill(tile, inputs, lists);
      const uint64_t* end = lists[0].offsets[0].as<uint64_t>().data();
      for (const Range range : tile.rows) {
        for (uint64_t row = range.first; row < range.end(); ++row, ++end) {
          const std::span<const Place> places =
              lists[0].values.as<Place>().subspan(end[0], end[1] - end[0]);
          const std::span dense(out[0].values.extend(type.item_bytes()), type.item_bytes());
          std::ranges::fill(dense, 0);
          const size_t done =
              scatter_row(places, lists[1].values.data() + (end[0] * size_of(type.scalar)), dense);
          if (done == places.size()) continue;
          throw CorruptData(message(locate(row), ": ", quote(type.name), " has a value at index ",
                                    places[done], ", but is only ", type.item_values(), " wide"));
        }
      }
      return kTileRows;
    });
  }
};

}  // namespace

SourcePtr scattered(const SourcePtr& base, ColumnType type) {
  if (base->schema()[0].scalar == Scalar::kInt32) {
    return std::make_shared<Scattered<int32_t>>(base, std::move(type));
  }
  return std::make_shared<Scattered<int64_t>>(base, std::move(type));
}

}  // namespace batchmill
