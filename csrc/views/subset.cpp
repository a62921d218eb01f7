#include "views/views.h"

namespace batchmill {
namespace {

class Subset final : public Source {
 public:
  Subset(SourcePtr base, std::span<const int64_t> rows, int64_t step, std::shared_ptr<void> owner)
      : Source(base->schema(), rows.size(), base->traits()),
        base_(std::move(base)),
        rows_(rows),
        step_(step),
        owner_(std::move(owner)) {}

  // Each run of rows from one block of the base is a block, and costs as much as that one.
  Layout layout() const override {
    const Layout base = base_->layout();
    Layout layout = base;
    layout.bounds = cut_like(base.bounds);
    layout.scale_costs(base.blocks());
    layout.tied.clear();
    if (base.overlap > 0 && !std::ranges::is_sorted(rows_)) {
      layout.bytes += layout.blocks() * std::exchange(layout.overlap, 0);
    }
    for (size_t block = 0; layout.overlap > 0 && block < layout.blocks(); ++block) {
      layout.tied.push_back(base.tied[part_of(base.bounds, rows_[layout.bounds[block]])]);
    }
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    // A piece at a time, since a loader asks about all rows at once.
    constexpr uint64_t kPiece = 1 << 16;
    for (const Range range : rows) {
      for (uint64_t at = range.first; at < range.end(); at += kPiece) {
        const Range piece{at, std::min(kPiece, range.end() - at)};
        base_->needs(base_rows({&piece, 1}), needs);
      }
    }
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    base_->fill({base_rows(request.rows), request.keys}, inputs, out);
  }

  std::string locate(uint64_t row) const override { return base_->locate(rows_[row]); }

  SourcePtr selected(const std::vector<Output>& outputs) const override {
    SourcePtr quicker = base_->selected(outputs);
    return quicker ? subset(std::move(quicker), rows_, step_, owner_) : nullptr;
  }

  std::vector<uint64_t> seams(bool gaps) const override {
    std::vector<uint64_t> seams = cut_like(base_->seams(gaps));

    for (size_t i = 1; gaps && i < rows_.size(); ++i) {
      if (rows_[i] - rows_[i - 1] != step_) seams.push_back(i);
    }
    std::ranges::sort(seams);
    seams.erase(std::unique(seams.begin(), seams.end()), seams.end());
    return seams;
  }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    std::vector<Range> mapped(runs.begin(), runs.end());
    for (Range& run : mapped) run.first = rows_[run.first];
    base_->count_by_part(mapped, counts);
  }

 private:
  // Cuts its rows wherever they move on to another of the base's runs.
  std::vector<uint64_t> cut_like(const std::vector<uint64_t>& base_bounds) const {
    std::vector<uint64_t> bounds;
    Range run{0, 0};
    for (size_t i = 0; i < rows_.size(); ++i) {
      const auto row = static_cast<uint64_t>(rows_[i]);
      if (row - run.first < run.count) continue;
      const size_t next = part_of(base_bounds, row);
      run = {base_bounds[next], base_bounds[next + 1] - base_bounds[next]};
      bounds.push_back(i);
    }
    bounds.push_back(rows_.size());
    return bounds;
  }

  std::vector<Range> base_rows(Rows rows) const {
    std::vector<Range> mapped;
    mapped.reserve(rows.size());
    for (const Range range : rows) {
      for (const int64_t row : rows_.subspan(range.first, range.count)) {
        add_rows(mapped, {static_cast<uint64_t>(row), 1});
      }
    }
    return mapped;
  }

  SourcePtr base_;
  std::span<const int64_t> rows_;
  int64_t step_;
  std::shared_ptr<void> owner_;
};

}  // namespace

SourcePtr subset(SourcePtr base, std::span<const int64_t> rows, int64_t step,
                 std::shared_ptr<void> owner) {
  return std::make_shared<Subset>(std::move(base), rows, step, std::move(owner));
}

}  // namespace batchmill
