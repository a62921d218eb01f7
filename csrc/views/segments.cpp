#include <algorithm>

#include "base/error.h"
#include "views/views.h"

namespace batchmill {
namespace {

std::vector<uint64_t> bounds_of(const std::vector<SegmentedPart>& parts,
                                uint64_t SegmentedPart::* count) {
  std::vector<uint64_t> bounds{0};
  for (const SegmentedPart& part : parts) bounds.push_back(bounds.back() + part.*count);
  return bounds;
}

std::string describe(const std::vector<uint64_t>& sides) {
  std::string text;
  for (const uint64_t side : sides) text += message(text.empty() ? "" : " x ", side);
  return text;
}

class Segments final : public Source {
 public:
  Segments(SourcePtr base, Schema schema, std::vector<SegmentedPart> parts,
           std::vector<uint64_t> bounds, std::vector<uint64_t> sides, std::shared_ptr<void> owner)
      : Source(std::move(schema), bounds.back(), base->traits()),
        base_(std::move(base)),
        parts_(std::move(parts)),
        bounds_(std::move(bounds)),
        base_bounds_(bounds_of(parts_, &SegmentedPart::base_rows)),
        sides_(std::move(sides)),
        owner_(std::move(owner)) {
    has_offsets_ = std::ranges::any_of(parts_, [](auto& part) { return !part.offsets.empty(); });
  }

  // A row belongs to the block in which it starts, and the last of those runs on into the next.
  Layout layout() const override {
    const Layout base = base_->layout();
    Layout layout = base;
    layout.bounds = {0};
    layout.tied.clear();
    for (size_t i = 0; i < parts_.size(); ++i) {
      const auto starts = parts_[i].offsets.first(parts_[i].offsets.empty() ? 0 : parts_[i].rows);
      for (uint64_t row = 0; row < parts_[i].rows;) {
        const bool continues = row > 0;
        row = starts.empty() ? parts_[i].rows : rows_before_next_block(base, i, starts, row);
        layout.add_block(bounds_[i] + row, continues);
      }
    }
    const bool is_tied = base.compressed && std::ranges::count(layout.tied, true) > 0;
    layout.overlap = is_tied ? ceil_div(base.bytes, base.blocks()) : 0;
    if (!is_tied) layout.tied = {};
    return layout;
  }

  void needs(Rows rows, Needs& needs) const override {
    std::vector<Range> covered;
    for_each_part(bounds_, rows,
                  [&](size_t part, Range own) { add_rows(covered, span_of(part, own)); });
    base_->needs(covered, needs);
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    const Rows rows = request.rows;
    std::vector<Range> covered;
    std::vector<uint64_t> lengths;
    for_each_part(bounds_, rows, [&](size_t part, Range own) {
      for (uint64_t row = own.first; row < own.end(); ++row) {
        const Range span = span_of(part, {row, 1});
        add_rows(covered, span);
        lengths.push_back(span.count);
      }
    });
    if (!sides_.empty()) check_sides(rows[0].first, out[0]);
    const bool only_lengths = !out[0].wants_values && base_->schema()[0].depth == 0;
    if (!covered.empty() && !only_lengths) base_->fill({covered}, inputs, out);
    for (size_t column = 0; column < out.size(); ++column) {
      const size_t level = base_->schema()[column].depth;
      if (schema()[column].depth == level) continue;
      for (const uint64_t length : lengths) out[column].end_list(level, length);
    }
  }

  std::string locate(uint64_t row) const override {
    const size_t part = part_of(bounds_, row);
    return message(parts_[part].name, ", row ", row - bounds_[part]);
  }

 private:
  Range span_of(size_t part, Range rows) const {
    const uint64_t first = base_bounds_[part];
    if (!has_offsets_ || parts_[part].offsets.empty())
      return {first, base_bounds_[part + 1] - first};
    const auto offsets = parts_[part].offsets;
    return {first + offsets[rows.first],
            static_cast<uint64_t>(offsets[rows.end()] - offsets[rows.first])};
  }

  uint64_t rows_before_next_block(const Layout& base, size_t part, std::span<const int64_t> starts,
                                  uint64_t row) const {
    const auto next = std::ranges::upper_bound(base.bounds, base_bounds_[part] + starts[row]);
    if (next == base.bounds.end()) return starts.size();
    return std::ranges::lower_bound(starts, static_cast<int64_t>(*next - base_bounds_[part])) -
           starts.begin();
  }

  void check_sides(uint64_t row, Column& out) const {
    if (out.sides.empty()) out.sides = sides_;
    if (out.sides == sides_) return;
    throw SchemaMismatch(message(locate(row), ": ", quote(schema()[0].name), " has a size of ",
                                 describe(sides_), ", but others of its batch have ",
                                 describe(out.sides), ". Cut them to one size with patches()"));
  }

  SourcePtr base_;
  std::vector<SegmentedPart> parts_;
  std::vector<uint64_t> bounds_;
  std::vector<uint64_t> base_bounds_;
  std::vector<uint64_t> sides_;
  std::shared_ptr<void> owner_;
  bool has_offsets_ = false;  // Otherwise a read need not look at `parts_`.
};

}  // namespace

SourcePtr segments(SourcePtr base, Schema schema, std::vector<SegmentedPart> parts,
                   std::vector<uint64_t> sides, std::shared_ptr<void> owner) {
  std::vector<uint64_t> bounds = bounds_of(parts, &SegmentedPart::rows);
  return std::make_shared<Segments>(std::move(base), std::move(schema), std::move(parts),
                                    std::move(bounds), std::move(sides), std::move(owner));
}

}  // namespace batchmill
