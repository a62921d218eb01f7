#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "columns/batch.h"
#include "views/packing.h"

namespace batchmill {
namespace {

// The lists of this many items are read at a time, and stay in the cache until they are copied.
constexpr uint64_t kTileItems = 8192;

class Packs final : public Source {
 public:
  Packs(SourcePtr base, Schema schema, std::shared_ptr<const Packing> packing,
        std::vector<std::string> fills)
      : Source(std::move(schema), packing->packs(), base->traits()),
        base_(std::move(base)),
        plan_(std::move(packing)),
        fills_(std::move(fills)) {}

  Layout layout() const override {
    Layout layout = base_->layout();
    const uint64_t block = ceil_div(layout.bytes, std::max<uint64_t>(1, layout.blocks()));
    layout.bounds = plan_->groups;
    layout.tied = {};
    if (plan_->split && layout.compressed) {  // A group's first pack starts in the one before.
      layout.overlap += block;
      layout.tied.assign(layout.blocks(), true);
    } else {
      layout.bytes += layout.blocks() * std::exchange(layout.overlap, 0);
    }
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    for_each_tile(rows, kTileItems, [&](Rows tile) {
      std::vector<Range> lists = lists_of(tile);
      std::ranges::sort(lists, {}, &Range::first);
      base_->needs(lists, needs);
      return kTileItems;
    });
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    const uint64_t size = base_->tile_size(inputs, ceil_div(kTileItems, plan_->length));
    std::vector<Column> lists(base_->schema().size());
    for_each_tile(request.rows, size, [&](Rows tile) {
      for (Column& column : lists) column.clear();
      if (!lists.empty()) base_->fill({lists_of(tile)}, inputs, lists);
      for (size_t i = 0; i < lists.size(); ++i) copy(tile, i, lists[i], out[i].values);
      if (out.size() > lists.size()) number(tile, out.last(2));
      return size;
    });
  }

  std::string locate(uint64_t row) const override {
    return message("the pack with ", base_->locate(first_list(row)));
  }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    std::vector<Range> mapped(runs.begin(), runs.end());
    for (Range& run : mapped) run.first = first_list(run.first);
    base_->count_by_part(mapped, counts);
  }

  // A pack belongs to the part of its first list.
  std::vector<uint64_t> seams(bool gaps) const override {
    const std::vector<uint64_t> parts = base_->seams(gaps);
    const auto part = [&](uint64_t pack) { return part_of(parts, first_list(pack)); };
    std::vector<uint64_t> seams;
    for (uint64_t pack = 0; pack < size(); ++pack) {
      if (pack == 0 || part(pack) != part(pack - 1)) seams.push_back(pack);
    }
    seams.push_back(size());
    return seams;
  }

 private:
  uint64_t first_list(uint64_t pack) const { return plan_->pieces[plan_->starts[pack]].row; }

  // A list that goes on in the next piece is named once.
  std::vector<Range> lists_of(Rows packs) const {
    std::vector<Range> lists;
    for (const Range range : packs) {
      for (const Packing::Piece& piece : plan_->pieces_of(range)) {
        if (lists.empty() || lists.back().end() != piece.row + 1) add_rows(lists, {piece.row, 1});
      }
    }
    return lists;
  }

  template <typename Visit>
  void for_each_pack(Rows packs, const Visit& visit) const {
    for (const Range range : packs) {
      for (uint64_t pack = range.first; pack < range.end(); ++pack)
        visit(plan_->pieces_of({pack, 1}));
    }
  }

  void copy(Rows packs, size_t column, const Column& lists, Buffer& out) const {
    const ColumnType& type = base_->schema()[column];
    const uint64_t item = type.item_bytes();
    const auto ends = lists.offsets[0].as<uint64_t>();
    uint64_t row = UINT64_MAX;
    size_t end = 0;
    for_each_pack(packs, [&](std::span<const Packing::Piece> pieces) {
      uint64_t free = plan_->length;
      for (const Packing::Piece& piece : pieces) {
        end += std::exchange(row, piece.row) != piece.row ? 1 : 0;
        if (ends[end] - ends[end - 1] != plan_->lengths[row]) {
          throw CorruptData(message(base_->locate(row), ": ", quote(type.name), " has ",
                                    ends[end] - ends[end - 1], " items, but had ",
                                    plan_->lengths[row], " when it was packed"));
        }
        out.append(
            lists.values.bytes().subspan((ends[end - 1] + piece.first) * item, piece.count * item));
        free -= piece.count;
      }
      repeat_value(as_bytes(fills_[column]), free * type.item_values(), out.extend(free * item));
    });
  }

  void number(Rows packs, Columns out) const {
    for_each_pack(packs, [&](std::span<const Packing::Piece> pieces) {
      const size_t bytes = plan_->length * sizeof(int32_t);
      auto* segments = reinterpret_cast<int32_t*>(out[0].values.extend(bytes));
      auto* positions = reinterpret_cast<int32_t*>(out[1].values.extend(bytes));
      uint64_t free = plan_->length;
      int32_t segment = 0;
      for (const Packing::Piece& piece : pieces) {
        segments = std::fill_n(segments, piece.count, ++segment);
        std::iota(positions, positions + piece.count, 0);
        positions += piece.count;
        free -= piece.count;
      }
      std::fill_n(segments, free, 0);
      std::fill_n(positions, free, 0);
    });
  }

  SourcePtr base_;
  std::shared_ptr<const Packing> plan_;
  std::vector<std::string> fills_;
};

}  // namespace

SourcePtr packs(SourcePtr base, Schema schema, std::shared_ptr<const Packing> packing,
                std::vector<std::string> fills) {
  return std::make_shared<Packs>(std::move(base), std::move(schema), std::move(packing),
                                 std::move(fills));
}

}  // namespace batchmill
