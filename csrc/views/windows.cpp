#include "order/random.h"
#include "views/views.h"

namespace batchmill {
namespace {

class Windows final : public Source {
 public:
  Windows(SourcePtr base, Schema schema, std::vector<uint64_t> base_bounds,
          std::vector<uint64_t> bounds, uint64_t length, uint64_t stride)
      : Source(std::move(schema), bounds.back(), base->traits()),
        base_(std::move(base)),
        base_bounds_(std::move(base_bounds)),
        bounds_(std::move(bounds)),
        length_(length),
        stride_(stride) {}

  // A window belongs to the block in which it starts; the blocks it runs on into are side blocks.
  Layout layout() const override {
    const Layout base = base_->layout();
    Layout layout = base;
    layout.bounds = {0};
    uint64_t run_on = 0;
    for (size_t block = 0; block < base.blocks(); ++block) {
      const uint64_t end = windows_before(base.bounds[block + 1]);
      if (end == layout.rows()) continue;
      layout.bounds.push_back(end);
      run_on += part_of(base.bounds, start_of(end - 1) + length_ - 1) - block;
    }
    layout.scale_costs(base.blocks());
    if (base.compressed && run_on > 0) {
      layout.side_bytes = base.bytes + base.side_bytes;
      layout.side_reach += run_on * ceil_div(base.bytes + base.side_reach, base.blocks());
    }
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    for_each_part(bounds_, rows, [&](size_t run, Range windows) {
      // Windows that overlap or touch are asked for as one range.
      const uint64_t together = stride_ <= length_ ? windows.count : 1;
      for (uint64_t window = windows.first; window < windows.end(); window += together) {
        const Range covered{base_bounds_[run] + (window * stride_),
                            ((together - 1) * stride_) + length_};
        base_->needs({&covered, 1}, needs);
      }
    });
  }

  void fill(Rows rows, Inputs& inputs, Columns out) const override {
    std::vector<Range> covered;
    covered.reserve(count_rows(rows));
    for (const Range range : rows) {
      for (uint64_t row = range.first; row < range.end(); ++row) {
        covered.push_back({start_of(row), length_});
      }
    }
    std::vector<uint64_t> keys;
    for (const uint64_t key : traits().draws ? inputs.draws : std::span<const uint64_t>()) {
      for (uint64_t i = 0; i < length_; ++i) keys.push_back(derive(key, i));
    }
    inputs.drawing(keys, [&] { base_->fill(covered, inputs, out); });
    for (size_t column = 0; column < out.size(); ++column) {
      const size_t level = base_->schema()[column].depth;
      if (level == 0) continue;
      for (size_t i = 0; i < covered.size(); ++i) out[column].end_list(level, length_);
    }
  }

  std::string locate(uint64_t row) const override {
    return base_->locate(start_of(row)) + " and the window that it starts";
  }

  std::vector<uint64_t> seams() const override { return bounds_; }

  bool has_gap(Range run) const override {
    return base_->has_gap({start_of(run.first), ((run.count - 1) * stride_) + 1});
  }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    std::vector<Range> mapped(runs.begin(), runs.end());
    for (Range& run : mapped) run.first = start_of(run.first);
    base_->count_by_part(mapped, counts);
  }

 private:
  uint64_t start_of(uint64_t window) const {
    const size_t run = part_of(bounds_, window);
    return base_bounds_[run] + ((window - bounds_[run]) * stride_);
  }

  // How many windows start before this row of the base.
  uint64_t windows_before(uint64_t row) const {
    if (row == base_->size()) return size();
    const size_t run = part_of(base_bounds_, row);
    return std::min(bounds_[run + 1], bounds_[run] + ceil_div(row - base_bounds_[run], stride_));
  }

  SourcePtr base_;
  std::vector<uint64_t> base_bounds_;
  std::vector<uint64_t> bounds_;  // The same runs, counted in windows.
  uint64_t length_;
  uint64_t stride_;
};

}  // namespace

SourcePtr windows(SourcePtr base, Schema schema, std::vector<uint64_t> seams, uint64_t length,
                  uint64_t stride) {
  std::vector<uint64_t> counted{0};
  for (size_t run = 0; run + 1 < seams.size(); ++run) {
    const uint64_t rows = seams[run + 1] - seams[run];
    counted.push_back(counted.back() + (rows < length ? 0 : ((rows - length) / stride) + 1));
  }
  return std::make_shared<Windows>(std::move(base), std::move(schema), std::move(seams),
                                   std::move(counted), length, stride);
}

}  // namespace batchmill
