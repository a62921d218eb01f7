#include <algorithm>
#include <bit>

#include "views/views.h"

namespace batchmill {
namespace {

constexpr uint64_t kWordsInStretch = 8;

// Of each stretch of words, how many bits are set before it; and then the total.
std::vector<uint64_t> counts_before(std::span<const uint64_t> bits) {
  std::vector<uint64_t> counts{0};
  for (size_t word = 0; word < bits.size(); ++word) {
    if (word % kWordsInStretch == 0) counts.push_back(counts.back());
    counts.back() += std::popcount(bits[word]);
  }
  return counts;
}

class Filtered final : public Source {
 public:
  Filtered(SourcePtr base, std::span<const uint64_t> bits, std::vector<uint64_t> counts,
           std::shared_ptr<void> owner)
      : Source(base->schema(), counts.back(), base->traits()),
        base_(std::move(base)),
        bits_(bits),
        counts_(std::move(counts)),
        owner_(std::move(owner)) {}

  // Each block of the base that has rows left is a block, and costs as much.
  Layout layout() const override {
    const Layout base = base_->layout();
    Layout layout = base;
    layout.bounds = {0};
    layout.tied.clear();
    for (size_t block = 0; block < base.blocks(); ++block) {
      const uint64_t end = kept_before(base.bounds[block + 1]);
      if (end == layout.rows()) continue;
      layout.bounds.push_back(end);
      if (base.overlap > 0) layout.tied.push_back(base.tied[block]);
    }
    layout.scale_costs(base.blocks());
    return layout;
  }

  // A piece at a time, since a loader asks about all rows at once.
  void needs(Rows rows, Needs& needs) const override {
    constexpr uint64_t kPiece = 1 << 16;
    for_each_tile(rows, kPiece, [&](Rows tile) {
      base_->needs(base_rows(tile), needs);
      return kPiece;
    });
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    base_->fill({base_rows(request.rows), request.keys}, inputs, out);
  }

  std::string locate(uint64_t row) const override { return base_->locate(base_row(row)); }

  std::vector<uint64_t> seams(bool gaps) const override {
    std::vector<uint64_t> seams;
    for (const uint64_t seam : base_->seams(gaps)) seams.push_back(kept_before(seam));
    const Range all{0, size()};
    uint64_t row = 0;
    for (const Range run : base_rows({&all, gaps && size() > 0 ? 1U : 0U}))
      seams.push_back(row += run.count);
    std::ranges::sort(seams);
    seams.erase(std::unique(seams.begin(), seams.end()), seams.end());
    return seams;
  }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    std::vector<Range> mapped(runs.begin(), runs.end());
    for (Range& run : mapped) run.first = base_row(run.first);
    base_->count_by_part(mapped, counts);
  }

 private:
  uint64_t kept_before(uint64_t row) const {
    uint64_t count = counts_[row / 64 / kWordsInStretch];
    for (uint64_t word = row / 64 / kWordsInStretch * kWordsInStretch; word < row / 64; ++word)
      count += std::popcount(bits_[word]);
    return row % 64 == 0 ? count : count + std::popcount(bits_[row / 64] << (64 - (row % 64)));
  }

  uint64_t base_row(uint64_t row) const {
    const size_t stretch = part_of(counts_, row);
    uint64_t word = stretch * kWordsInStretch;
    for (row -= counts_[stretch]; std::cmp_greater_equal(row, std::popcount(bits_[word])); ++word)
      row -= std::popcount(bits_[word]);
    uint64_t bits = bits_[word];
    for (; row > 0; --row) bits &= bits - 1;
    return (64 * word) + std::countr_zero(bits);
  }

  std::vector<Range> base_rows(Rows rows) const {
    std::vector<Range> mapped;
    mapped.reserve(rows.size());
    for (Range range : rows) {
      for (uint64_t at = base_row(range.first); range.count > 0;) {
        const uint64_t rest = bits_[at / 64] >> (at % 64);
        if (rest == 0) {
          at += 64 - (at % 64);
          continue;
        }
        const int gap = std::countr_zero(rest);
        const uint64_t count = std::min<uint64_t>(std::countr_one(rest >> gap), range.count);
        add_rows(mapped, {at + gap, count});
        at += gap + count;
        range.count -= count;
      }
    }
    return mapped;
  }

  SourcePtr base_;
  std::span<const uint64_t> bits_;
  std::vector<uint64_t> counts_;
  std::shared_ptr<void> owner_;
};

}  // namespace

SourcePtr filtered(SourcePtr base, std::span<const uint64_t> bits, std::shared_ptr<void> owner) {
  return std::make_shared<Filtered>(std::move(base), bits, counts_before(bits), std::move(owner));
}

}  // namespace batchmill
