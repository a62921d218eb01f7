#include "sources/views.h"

namespace batchmill {
namespace {

class Subset final : public Source {
 public:
  Subset(SourcePtr base, std::span<const int64_t> rows, std::shared_ptr<void> owner)
      : Source(base->schema(), rows.size(), base->traits()),
        base_(std::move(base)),
        rows_(rows),
        owner_(std::move(owner)) {}

  // Each run of rows from one block of the base is a block, and costs as much as that one.
  Layout layout() const override {
    const Layout base = base_->layout();
    Layout layout = base;
    layout.bounds.clear();
    Range block{0, 0};
    for (size_t i = 0; i < rows_.size(); ++i) {
      const auto row = static_cast<uint64_t>(rows_[i]);
      if (row - block.first < block.count) continue;
      const size_t next = part_of(base.bounds, row);
      block = {base.bounds[next], base.bounds[next + 1] - base.bounds[next]};
      layout.bounds.push_back(i);
    }
    layout.bounds.push_back(rows_.size());
    layout.scale_costs(base.blocks());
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

  void fill(Rows rows, Inputs& inputs, Columns out) const override {
    base_->fill(base_rows(rows), inputs, out);
  }

  std::string locate(uint64_t row) const override { return base_->locate(rows_[row]); }

  SourcePtr selected(const std::vector<Output>& outputs) const override {
    SourcePtr quicker = base_->selected(outputs);
    return quicker ? subset(std::move(quicker), rows_, owner_) : nullptr;
  }

 private:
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
  std::shared_ptr<void> owner_;
};

}  // namespace

SourcePtr subset(SourcePtr base, std::span<const int64_t> rows, std::shared_ptr<void> owner) {
  return std::make_shared<Subset>(std::move(base), rows, std::move(owner));
}

}  // namespace batchmill
