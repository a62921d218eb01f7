#include <algorithm>

#include "base/error.h"
#include "views/views.h"

namespace batchmill {
namespace {

class Outline final : public Source {
 public:
  Outline(std::vector<uint64_t> bounds, std::vector<uint64_t> gaps)
      : Source({}, bounds.back(), {}), bounds_(std::move(bounds)), gaps_(std::move(gaps)) {}

  Layout layout() const override { return Layout::plain(size(), 0); }
  void needs(Rows /*rows*/, Needs& /*needs*/) const override {}
  void fill(Request /*request*/, Inputs& /*inputs*/, Columns /*out*/) const override {}
  std::string locate(uint64_t row) const override { return message("row ", row); }

  std::vector<uint64_t> seams(bool /*gaps*/) const override {
    std::vector<uint64_t> seams;
    std::ranges::merge(bounds_, gaps_, std::back_inserter(seams));
    return seams;
  }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    const size_t first = counts.size();
    counts.resize(first + bounds_.size() - 1);
    for (const Range run : runs) counts[first + part_of(bounds_, run.first)] += run.count;
  }

 private:
  std::vector<uint64_t> bounds_;
  std::vector<uint64_t> gaps_;
};

}  // namespace

SourcePtr outline(const std::vector<uint64_t>& rows_by_part, std::vector<uint64_t> gaps) {
  std::vector<uint64_t> bounds{0};
  for (const uint64_t rows : rows_by_part) bounds.push_back(bounds.back() + rows);
  return std::make_shared<Outline>(std::move(bounds), std::move(gaps));
}

}  // namespace batchmill
