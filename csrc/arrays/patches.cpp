#include "arrays/patches.h"

#include "arrays/patch_grid.h"
#include "base/error.h"
#include "columns/batch.h"

namespace batchmill {
namespace {

Source::Traits traits_of(const Source& base, const PatchGrid& grid,
                         const std::vector<Located>& located) {
  Source::Traits traits = base.traits() | Source::Traits{.draws = grid.plan().random};
  for (const Located& each : located) {
    for (const ArrayColumn& column : each.arrays) {
      traits = traits | Source::Traits{.compressed = column.array->filtered(),
                                       .remote = column.array->remote()};
    }
  }
  return traits;
}

class Patches final : public Source {
 public:
  Patches(SourcePtr base, Schema schema, PatchGrid grid, std::vector<Located> located, size_t cut)
      : Source(std::move(schema), grid.size(), traits_of(*base, grid, located)),
        base_(std::move(base)),
        grid_(std::move(grid)),
        located_(std::move(located)),
        cut_(cut) {}

  Layout layout() const override {
    const Layout base = base_->layout();
    Layout repeated{.bytes = base.bytes,
                    .side_bytes = base.side_bytes,
                    .side_reach = base.side_reach,
                    .compressed = base.compressed,
                    .tied = {}};
    repeated.bounds = in_patches(base.bounds);
    auto& bounds = repeated.bounds;
    bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
    if (located_.empty()) return repeated;
    Layout layout = layout_of(grid_, located_);
    layout.compressed = traits().compressed;
    layout.add_side(repeated);
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    std::vector<Range> base_rows;
    for_each_patch(rows, [&](const PatchGrid::Patch& patch) {
      if (base_rows.empty() || base_rows.back().end() != patch.row + 1)
        add_rows(base_rows, {patch.row, 1});
      const Box box = grid_.box(patch, std::nullopt);
      if (needs.first_round() != nullptr || is_empty(box)) return;
      for (const Located& located : located_) {
        const FoundRow found = find(located, patch.row);
        add_needs(found.column, found.widened(box), needs);
      }
    });
    needs.as_side(!located_.empty(), [&] { base_->needs(base_rows, needs); });
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    const Columns of_base = out.subspan(located_.size(), base_->schema().size());
    const bool has_corner = located_.size() + of_base.size() < out.size();
    std::vector<Range> repeated;
    std::vector<Column> whole(of_base.size());
    auto keys = request.keys;
    for_each_patch(request.rows, [&](const PatchGrid::Patch& patch) {
      const auto key = take_first(keys, 1);
      const Box box = grid_.box(patch, key.empty() ? 0 : key[0]);
      for (size_t i = 0; i < located_.size(); ++i) {
        const FoundRow found = find(located_[i], patch.row);
        append_padded(i, box, out[i], [&](Column& to) {
          append_box(found.column, found.widened(box), {schema()[i], inputs, to});
        });
      }
      for (size_t axis = 0; has_corner && axis < grid_.rank(); ++axis)
        out.back().values.push(box.first[axis]);

      const bool is_new = repeated.empty() || repeated.back().first != patch.row;
      repeated.push_back({patch.row, 1});
      if (cut_ == 0) return;
      if (is_new || base_->traits().draws) {
        for (Column& column : whole) column.clear();
        base_->fill({{&repeated.back(), 1}, key}, inputs, whole);
      }
      for (size_t i = 0; i < whole.size(); ++i) {
        const ColumnType& type = base_->schema()[i];
        if (i >= cut_) {
          of_base[i].append_rows(type, whole[i], 0, 1);
          continue;
        }
        append_padded(located_.size() + i, box, of_base[i],
                      [&](Column& to) { take(type, whole[i], box, to); });
      }
    });
    if (cut_ == 0 && !of_base.empty()) base_->fill({repeated, request.keys}, inputs, of_base);
  }

  std::string locate(uint64_t row) const override {
    const PatchGrid::Patch patch = grid_.at(row);
    return message(base_->locate(patch.row), ", patch ", patch.number);
  }

  std::vector<uint64_t> seams(bool gaps) const override { return in_patches(base_->seams(gaps)); }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    std::vector<Range> mapped(runs.begin(), runs.end());
    for (Range& run : mapped) run.first = grid_.at(run.first).row;
    base_->count_by_part(mapped, counts);
  }

 private:
  template <typename Visit>
  void for_each_patch(Rows rows, const Visit& visit) const {
    for (const Range range : rows) {
      for (uint64_t patch = range.first; patch < range.end(); ++patch) visit(grid_.at(patch));
    }
  }

  std::vector<uint64_t> in_patches(std::vector<uint64_t> rows) const {
    for (uint64_t& row : rows) row = grid_.before(row);
    return rows;
  }

  static bool is_empty(const Box& box) { return std::ranges::count(box.shape, 0) > 0; }

  // Appends the box that read(column) gives, padded to the shape of a patch.
  template <typename Read>
  void append_padded(size_t column, const Box& box, Column& out, const Read& read) const {
    if (box.shape == grid_.plan().shape) return read(out);
    const ColumnType& type = schema()[column];
    uint8_t* const patch = out.values.extend(type.item_bytes());
    repeat_value(as_bytes(grid_.plan().pads[column]), type.item_values(), patch);
    if (is_empty(box) || type.item_bytes() == 0) return;
    Column inside;
    read(inside);
    StridedCopy copy{size_of(type.scalar), {}};
    auto [source_stride, target_stride] = std::pair<ptrdiff_t, ptrdiff_t>(copy.run, copy.run);
    for (size_t axis = type.shape.size(); axis-- > 0;) {
      const uint64_t length = axis < box.shape.size() ? box.shape[axis] : type.shape[axis];
      copy.enclose({length, source_stride, target_stride});
      source_stride *= static_cast<ptrdiff_t>(length);
      target_stride *= static_cast<ptrdiff_t>(type.shape[axis]);
    }
    copy(inside.values.data(), patch);
  }

  // Appends a box of the column's one row.
  static void take(const ColumnType& type, const Column& row, const Box& box, Column& out) {
    StridedCopy copy{size_of(type.scalar), {}};
    auto source_stride = static_cast<ptrdiff_t>(copy.run);
    auto target_stride = source_stride;
    const uint8_t* first = row.values.data();
    for (size_t axis = type.shape.size(); axis-- > 0;) {
      const bool is_cut = axis < box.shape.size();
      const uint64_t length = is_cut ? box.shape[axis] : type.shape[axis];
      first += is_cut ? box.first[axis] * source_stride : 0;
      copy.enclose({length, source_stride, target_stride});
      source_stride *= static_cast<ptrdiff_t>(type.shape[axis]);
      target_stride *= static_cast<ptrdiff_t>(length);
    }
    if (target_stride > 0) copy(first, out.values.extend(target_stride));
  }

  SourcePtr base_;
  PatchGrid grid_;
  std::vector<Located> located_;
  size_t cut_;
};

}  // namespace

SourcePtr patches(SourcePtr base, Schema schema, Patching patching, std::vector<Located> located,
                  size_t cut) {
  return std::make_shared<Patches>(std::move(base), std::move(schema),
                                   PatchGrid(std::move(patching)), std::move(located), cut);
}

}  // namespace batchmill
