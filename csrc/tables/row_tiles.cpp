#include "tables/row_tiles.h"

#include <algorithm>

namespace batchmill::tables {
namespace {

constexpr uint64_t kDecodedAtOnce = 512;  // Rows. These stay in the second cache,
constexpr size_t kTurnedAtOnce = 32;      // and these in the first.

template <typename Visit>
void with_word(size_t width, const Visit& visit) {
  if (width == 8) return visit(uint64_t{});
  if (width == 4) return visit(uint32_t{});
  width == 2 ? visit(uint16_t{}) : visit(uint8_t{});
}

class RowTiles final : public Source, BlockStore {
 public:
  RowTiles(Tiling tiling, Layout layout)
      : Source(tiling.whole->schema(), tiling.whole->size(), tiling.whole->traits()),
        BlockStore(layout.blocks()),
        tiling_(std::move(tiling)),
        layout_(std::move(layout)) {
    for (const ColumnType& type : tiling_.narrow->schema()) {
      fields_.push_back({stride_, type.item_bytes()});
      stride_ += type.item_bytes();
    }

    layout_.bytes = std::max(layout_.bytes, (size() * stride_) + tiling_.others->layout().bytes);
  }

  Layout layout() const override { return layout_; }
  std::string locate(uint64_t row) const override { return tiling_.whole->locate(row); }

  void needs(Rows rows, Needs& needs) const override {
    if (!needs.shuffled()) return tiling_.whole->needs(rows, needs);
    std::vector<size_t> tiles;
    for_each_part(layout_.bounds, rows, [&](size_t tile, Range /*range*/) {
      if (tiles.empty() || tiles.back() != tile) tiles.push_back(tile);
    });
    for (const size_t tile : tiles) {
      for (const Block block : tiling_.shared(rows_of(tile))) needs.add(block);
    }
    tiling_.others->needs(rows, needs);
    for (const size_t tile : tiles) needs.add(Block{this, tile});
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    const std::vector<const uint8_t*> found = find(request.rows, inputs);
    if (found.empty()) return tiling_.whole->fill(request, inputs, out);
    std::vector<uint8_t*> ends;
    std::vector<Column> others;
    for (size_t i = 0; i < out.size(); ++i) {
      if (tiling_.is_narrow[i]) {
        ends.push_back(out[i].values.extend(found.size() * fields_[ends.size()].width));
      } else {
        others.push_back(std::move(out[i]));
      }
    }
    gather(found, ends);
    tiling_.others->fill(request, inputs, others);
    for (size_t i = 0, other = 0; i < out.size(); ++i) {
      if (!tiling_.is_narrow[i]) out[i] = std::move(others[other++]);
    }
  }

  uint64_t decoded_size(uint64_t tile) const override { return rows_of(tile).count * stride_; }

  void add_stored(uint64_t tile, std::vector<Extent>& extents) const override {
    const Range rows = rows_of(tile);
    Needs needs(Needs::Detail::kBlocks);
    for (const Block block : tiling_.shared(rows)) needs.add(block);
    const size_t helpers = needs.blocks().size();
    tiling_.narrow->needs({&rows, 1}, needs);
    for (const auto& wanted : std::span(needs.blocks()).subspan(helpers))
      wanted.block.add_stored(extents);
  }

  void add_helpers(uint64_t tile, std::vector<uint64_t>& keys) const override {
    for (const Block block : tiling_.shared(rows_of(tile))) keys.push_back(block.key());
  }

  Buffer decode(uint64_t tile, Inputs& inputs) const override {
    const Range rows = rows_of(tile);
    Buffer decoded(rows.count * stride_);
    std::vector<Column> columns(fields_.size());
    inputs.prepared = true;  // So that it holds each page to the end.
    for (uint64_t first = 0; first < rows.count; first += kDecodedAtOnce) {
      const Range some{rows.first + first, std::min(kDecodedAtOnce, rows.count - first)};
      for (Column& column : columns) column.clear();
      tiling_.narrow->fill({{&some, 1}}, inputs, columns);
      for (uint64_t at = 0; at < some.count; at += kTurnedAtOnce) {
        scatter(columns, {at, std::min(kTurnedAtOnce, some.count - at)},
                decoded.data() + ((first + at) * stride_));
      }
    }
    return decoded;
  }

 private:
  struct Field {
    size_t offset;
    size_t width;
  };

  Range rows_of(size_t tile) const {
    return {layout_.bounds[tile], layout_.bounds[tile + 1] - layout_.bounds[tile]};
  }

  // Where each row is, or nothing unless all their tiles are ready.
  std::vector<const uint8_t*> find(Rows rows, Inputs& inputs) const {
    std::vector<const uint8_t*> found;
    KeyMap<const uint8_t*> tiles;
    bool are_ready = inputs.prepared && !rows.empty() &&
                     inputs.has({this, part_of(layout_.bounds, rows[0].first)});
    found.reserve(are_ready ? count_rows(rows) : 0);
    for_each_part(layout_.bounds, are_ready ? rows : Rows(), [&](size_t tile, Range range) {
      const uint8_t*& start = tiles[tile + 1];
      if (start == nullptr && inputs.has({this, tile})) start = inputs.block({this, tile}).data();
      are_ready = are_ready && start != nullptr;
      for (uint64_t row = range.first; row < range.end() && are_ready; ++row)
        found.push_back(start + (row * stride_));
    });
    return are_ready ? found : std::vector<const uint8_t*>();
  }

  void scatter(std::span<const Column> columns, Range rows, uint8_t* to) const {
    const size_t stride = stride_;
    const size_t lines = ceil_div(rows.count * stride, kCacheLine * fields_.size());
    for (size_t i = 0; i < fields_.size(); ++i) {
      prefetch(to + (rows.count * stride) + (i * lines * kCacheLine), lines * kCacheLine);
      with_word(fields_[i].width, [&]<typename Word>(Word) {
        uint8_t* own = to + fields_[i].offset;
        for (const Word value : columns[i].values.as<Word>().subspan(rows.first, rows.count)) {
          store(std::exchange(own, own + stride), value);
        }
      });
    }
  }

  // While some rows are turned, column by column, the next ones are fetched.
  void gather(std::span<const uint8_t* const> rows, std::span<uint8_t* const> columns) const {
    const size_t fetched_each = ceil_div(kTurnedAtOnce, fields_.size());
    for (size_t first = 0, fetched = 0; first < rows.size(); first += kTurnedAtOnce) {
      const auto some = rows.subspan(first, std::min(kTurnedAtOnce, rows.size() - first));
      for (size_t i = 0; i < fields_.size(); ++i) {
        const size_t end = first + kTurnedAtOnce + std::min(kTurnedAtOnce, (i + 1) * fetched_each);
        for (; fetched < std::min(end, rows.size()); ++fetched) prefetch(rows[fetched], stride_);
        with_word(fields_[i].width, [&]<typename Word>(Word) {
          const size_t offset = fields_[i].offset;
          auto* to = reinterpret_cast<Word*>(columns[i]) + first;
          for (const uint8_t* const row : some) *to++ = load<Word>(row + offset);
        });
      }
    }
  }

  Tiling tiling_;
  Layout layout_;
  std::vector<Field> fields_;
  size_t stride_ = 0;
};

}  // namespace

SourcePtr in_row_tiles(Tiling tiling) {
  Layout layout = tiling.whole->layout();
  // Beside much else, a tile would reach far past the rows of its block.
  if (2 * tiling.narrow->layout().bytes < tiling.others->layout().bytes) return tiling.whole;
  return std::make_shared<RowTiles>(std::move(tiling), std::move(layout));
}

}  // namespace batchmill::tables
