#include "base/error.h"
#include "views/views.h"

namespace batchmill {
namespace {

class Outline final : public Source {
 public:
  explicit Outline(std::vector<uint64_t> bounds)
      : Source({}, bounds.back(), {}), bounds_(std::move(bounds)) {}

  Layout layout() const override { return Layout::plain(size(), 0); }
  void needs(Rows /*rows*/, Needs& /*needs*/) const override {}
  void fill(Rows /*rows*/, Inputs& /*inputs*/, Columns /*out*/) const override {}
  std::string locate(uint64_t row) const override { return message("row ", row); }

  std::vector<uint64_t> seams() const override { return bounds_; }

  void count_by_part(Rows runs, std::vector<uint64_t>& counts) const override {
    const size_t first = counts.size();
    counts.resize(first + bounds_.size() - 1);
    for (const Range run : runs) counts[first + part_of(bounds_, run.first)] += run.count;
  }

 private:
  std::vector<uint64_t> bounds_;
};

}  // namespace

SourcePtr outline(const std::vector<uint64_t>& rows_by_part) {
  std::vector<uint64_t> bounds{0};
  for (const uint64_t rows : rows_by_part) bounds.push_back(bounds.back() + rows);
  return std::make_shared<Outline>(std::move(bounds));
}

}  // namespace batchmill
