#include <algorithm>

#include "columns/batch.h"
#include "views/views.h"

namespace batchmill {
namespace {

std::vector<uint64_t> counted(const Windowing& windowing) {
  const uint64_t reach = windowing.before + windowing.after;
  std::vector<uint64_t> bounds{0};
  for (size_t run = 0; run + 1 < windowing.seams.size(); ++run) {
    const uint64_t rows = windowing.seams[run + 1] - windowing.seams[run];
    bounds.push_back(bounds.back() + ceil_div(rows - std::min(rows, reach), windowing.stride));
  }
  return bounds;
}

class Windows : public Source {
 public:
  Windows(SourcePtr base, Schema schema, Windowing windowing, std::vector<uint64_t> bounds)
      : Source(std::move(schema), bounds.back(), base->traits()),
        base_(std::move(base)),
        plan_(std::move(windowing)),
        bounds_(std::move(bounds)) {
    for (const auto& [first, count] : plan_.offsets) {
      length_ += count;
      lowest_ = std::min(lowest_, first);
      highest_ = std::max(highest_, first + static_cast<int64_t>(count) - 1);
    }
  }

  // A window belongs to the block of its anchor.
  Layout layout() const override {
    const Layout base = base_->layout();
    Layout layout = base;
    layout.bounds = {0};
    layout.tied.clear();
    uint64_t run_on = 0;  // How many more blocks than one they touch.
    for (size_t block = 0; block < base.blocks(); ++block) {
      const uint64_t end = windows_before(base.bounds[block + 1]);
      if (end == layout.rows()) continue;
      const Anchor first = anchor_of(layout.rows());
      layout.add_block(end, first.row > first.run.first + plan_.before);
      run_on += part_of(base.bounds, anchor_of(end - 1).nearest(highest_)) -
                part_of(base.bounds, first.nearest(lowest_));
    }
    layout.scale_costs(base.blocks());
    tie(layout, base, run_on);
    if (layout.overlap == 0) layout.tied = {};
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    for_each_part(bounds_, rows, [&](size_t run, Range windows) {
      for (const auto& [first, count] : plan_.offsets) {
        // Windows that overlap or touch are asked for as one range.
        const uint64_t together = plan_.stride <= count ? windows.count : 1;
        for (uint64_t window = windows.first; window < windows.end(); window += together) {
          const Range covered =
              anchor_at(run, window).covered(first, ((together - 1) * plan_.stride) + count);
          base_->needs({&covered, 1}, needs);
        }
      }
    });
  }

  // The rows of a window share its draws, so that a clip's frames get one crop.
  void fill(Request request, Inputs& inputs, Columns out) const override {
    const Rows rows = request.rows;
    std::vector<Range> covered;
    covered.reserve(count_rows(rows));
    for_each_stretch(rows, [&](Range base_rows, uint64_t pads) {
      covered.insert(covered.end(), std::max<uint64_t>(pads, 1), base_rows);
    });
    std::vector<uint64_t> keys;
    for (const uint64_t key : request.keys) keys.insert(keys.end(), length_, key);
    base_->fill({covered, keys}, inputs, out);

    for (size_t column = 0; column < out.size(); ++column) {
      const ColumnType& step = base_->schema()[column];
      if (!plan_.pads.empty()) pad(rows, step, plan_.pads[column], out[column].values);
      if (step.depth == 0 || !plan_.adds_axis) continue;
      for (uint64_t left = count_rows(rows); left > 0; --left) {
        out[column].end_list(step.depth, length_);
      }
    }
  }

  std::string locate(uint64_t row) const override {
    return base_->locate(anchor_of(row).row) +
           (lowest_ == 0 ? " and the window that it starts" : " and its window");
  }

  std::vector<uint64_t> seams(bool /*gaps*/) const override { return bounds_; }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    std::vector<Range> mapped(runs.begin(), runs.end());
    for (Range& run : mapped) run.first = anchor_of(run.first).row;
    base_->count_by_part(mapped, counts);
  }

 protected:
  // Calls visit(rows of the base, 0), or visit(the row at a seam, how many lie past it), in order.
  template <typename Visit>
  void for_each_stretch(Rows rows, const Visit& visit) const {
    for_each_part(bounds_, rows, [&](size_t run, Range windows) {
      for (uint64_t window = windows.first; window < windows.end(); ++window) {
        const Anchor anchor = anchor_at(run, window);
        for (const auto& [first, count] : plan_.offsets) {
          const auto [early, late] = anchor.outside(first, count);
          if (early > 0) visit(Range{anchor.run.first, 1}, early);
          if (early + late < count) visit(anchor.covered(first, count), 0);
          if (late > 0) visit(Range{anchor.run.end() - 1, 1}, late);
        }
      }
    });
  }

 private:
  // A row of the base, and the run between two seams that it lies in.
  struct Anchor {
    uint64_t row;
    Range run;

    uint64_t nearest(int64_t offset) const {
      return std::clamp<int64_t>(row + offset, run.first, run.end() - 1);
    }
    Range covered(int64_t first, uint64_t count) const {
      return {nearest(first), nearest(first + count - 1) + 1 - nearest(first)};
    }
    // How many of those lie before the run, and how many after it.
    std::pair<uint64_t, uint64_t> outside(int64_t first, uint64_t count) const {
      return {std::clamp<int64_t>(run.first - row - first, 0, count),
              std::clamp<int64_t>(row + first + count - run.end(), 0, count)};
    }
  };

  Anchor anchor_at(size_t run, uint64_t window) const {
    const uint64_t first = plan_.seams[run];
    return {first + plan_.before + (window * plan_.stride), {first, plan_.seams[run + 1] - first}};
  }

  Anchor anchor_of(uint64_t window) const {
    const size_t run = part_of(bounds_, window);
    return anchor_at(run, window - bounds_[run]);
  }

  // How many windows have their anchor before this row of the base.
  uint64_t windows_before(uint64_t row) const {
    if (row == base_->size()) return size();
    const size_t run = part_of(plan_.seams, row);
    const uint64_t anchors = row - std::min(row, plan_.seams[run] + plan_.before);
    return std::min(bounds_[run + 1], bounds_[run] + ceil_div(anchors, plan_.stride));
  }

  // What the blocks touch beyond all of the base's is shared where they are tied.
  static void tie(Layout& layout, const Layout& base, uint64_t run_on) {
    if (layout.rows() == 0) return;
    const uint64_t each = ceil_div(base.bytes, base.blocks());
    const uint64_t touched = layout.blocks() + run_on;
    const uint64_t own = std::min(touched, base.blocks());
    const uint64_t ties = std::ranges::count(layout.tied, true);
    layout.bytes = (ties > 0 ? own : touched) * each;
    layout.overlap = ties > 0 ? base.overlap + ceil_div((touched - own) * each, ties) : 0;
  }

  void pad(Rows rows, const ColumnType& step, const std::string& value, Buffer& values) const {
    uint8_t* at = values.data() + values.size() - (count_rows(rows) * length_ * step.item_bytes());
    for_each_stretch(rows, [&](Range base_rows, uint64_t pads) {
      repeat_value(as_bytes(value), pads * step.item_values(), at);
      at += std::max(pads, base_rows.count) * step.item_bytes();
    });
  }

  SourcePtr base_;
  Windowing plan_;
  std::vector<uint64_t> bounds_;  // The runs between seams, counted in windows.
  uint64_t length_ = 0;
  int64_t lowest_ = INT64_MAX;
  int64_t highest_ = INT64_MIN;
};

class WindowMask final : public Windows {
 public:
  using Windows::Windows;

  void fill(Request request, Inputs& /*inputs*/, Columns out) const override {
    for_each_stretch(request.rows, [&](Range base_rows, uint64_t pads) {
      const uint64_t count = std::max(pads, base_rows.count);
      std::memset(out[0].values.extend(count), pads == 0 ? 1 : 0, count);
    });
  }
};

}  // namespace

SourcePtr windows(SourcePtr base, Schema schema, Windowing windowing) {
  std::vector<uint64_t> bounds = counted(windowing);
  return std::make_shared<Windows>(std::move(base), std::move(schema), std::move(windowing),
                                   std::move(bounds));
}

SourcePtr window_mask(Schema schema, Windowing windowing) {
  std::vector<uint64_t> bounds = counted(windowing);
  const SourcePtr rows = outline({windowing.seams.back()}, {});
  return std::make_shared<WindowMask>(rows, std::move(schema), std::move(windowing),
                                      std::move(bounds));
}

}  // namespace batchmill
