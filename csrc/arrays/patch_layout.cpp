#include "arrays/patch_grid.h"

namespace batchmill {
namespace {

// A row that decodes to more than the first is several blocks. While those are larger than the
// second, they are cut along one more axis.
constexpr double kWholeRowBytes = 1 << 20;
constexpr double kLargestBlock = 64 << 20;

class BlockCutter {
 public:
  BlockCutter(const PatchGrid& grid, std::span<const Located> located)
      : grid_(grid), located_(located) {}

  Layout run() && {
    for (uint64_t patch = 0; patch < grid_.size();) patch = add_row(grid_.at(patch));
    layout_.bytes = static_cast<uint64_t>(bytes_);
    layout_.overlap = ties_ > 0 ? static_cast<uint64_t>(overlaps_ / ties_) : 0;
    if (layout_.overlap == 0) layout_.tied = {};
    return std::move(layout_);
  }

 private:
  // Gives the next row's first patch.
  uint64_t add_row(const PatchGrid::Patch& first) {
    const auto weight = [&](const Located& each) { return find(each, first.row).bytes(); };
    const FoundRow leader = find(*std::ranges::max_element(located_, {}, weight), first.row);
    double bytes = 0;
    for (const Located& each : located_) bytes += weight(each);

    const uint64_t end = layout_.rows() + grid_.boxes(first.run);
    const bool filtered = leader.array().filtered();
    const std::pair chunks(&leader.array(), leader.row / leader.array().chunk_rows());
    const bool shares_chunks = std::exchange(latest_, chunks) == chunks && filtered;
    if (bytes > kWholeRowBytes && (!filtered || leader.array().chunk_rows() == 1)) {
      split_row(first.run, leader.array(), bytes, end);
    } else if (shares_chunks ||
               (!filtered && layout_.rows() > 0 && open_bytes_ + bytes <= kWholeRowBytes)) {
      layout_.bounds.back() = end;
      open_bytes_ += bytes;
      bytes_ += shares_chunks ? 0 : bytes;
    } else {
      layout_.add_block(end, false);
      bytes_ += open_bytes_ = bytes;
    }
    return end;
  }

  // A block is the boxes at one index of each axis up to the one where it stops.
  void split_row(size_t run, const Array& array, double bytes, uint64_t end) {
    size_t axis = 0;
    for (bytes *= reach(run, array, 0); bytes > kLargestBlock && axis + 1 < grid_.rank();) {
      bytes *= reach(run, array, ++axis);
    }
    const uint64_t line = grid_.boxes_along(run, axis);
    const double own = std::min(bytes, bytes / reach(run, array, axis) / static_cast<double>(line));
    for (uint64_t block = 0; layout_.rows() < end; ++block) {
      const bool continues = block % line > 0;
      layout_.add_block(layout_.rows() + grid_.boxes(run, axis + 1), continues);
      bytes_ += own;
      overlaps_ += continues ? bytes - own : 0;
      ties_ += continues ? 1 : 0;
    }
    open_bytes_ = kWholeRowBytes;
  }

  // The share of an axis that one box has chunks of.
  double reach(size_t run, const Array& array, size_t axis) const {
    const Patching& plan = grid_.plan();
    const uint64_t side = array.filtered() ? array.spec().chunk_shape[axis + 1] : 1;
    const uint64_t length = plan.shape[axis] + (plan.random ? plan.stride[axis] - 1 : 0);
    const bool is_aligned = !plan.random && plan.stride[axis] % side == 0;
    const uint64_t touched = is_aligned ? ceil_div(length, side) * side : length + side - 1;
    return std::min(1.0,
                    static_cast<double>(touched) / static_cast<double>(grid_.length(run, axis)));
  }

  const PatchGrid& grid_;
  std::span<const Located> located_;
  Layout layout_;
  std::pair<const Array*, uint64_t> latest_;  // A row of chunks.
  double open_bytes_ = kWholeRowBytes;        // Of the last block.
  double bytes_ = 0;
  double overlaps_ = 0;
  double ties_ = 0;
};

}  // namespace

Layout layout_of(const PatchGrid& grid, std::span<const Located> located) {
  return BlockCutter(grid, located).run();
}

}  // namespace batchmill
