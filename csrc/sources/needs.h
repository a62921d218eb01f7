#pragma once

#include <cstdint>
#include <vector>

#include "base/key_map.h"
#include "sources/block.h"
#include "storage/fetches.h"

namespace batchmill {

// What reading some rows will touch, as a source reports it. Used by one thread.
class Needs {
 public:
  struct Wanted {
    Block block;
    bool is_side;  // Its rows belong to several blocks of the layout, so other windows need it too.
  };

  // What it keeps. Each has what those before it have.
  enum class Detail : uint8_t { kBytes, kBlocks, kExtents };

  explicit Needs(Detail detail, bool shuffled = false) : detail_(detail), shuffled_(shuffled) {}
  // The second round: `first` holds what the rows needed in the first, and sources report only the
  // extents that those bytes refer to.
  explicit Needs(Inputs& first) : detail_(Detail::kExtents), first_(&first) {}

  // A block to decode. Naming it again is harmless.
  void add(Block block) {
    uint64_t& seen = seen_[(block.key() / 64) + 1];
    const uint64_t bit = uint64_t{1} << (block.key() % 64);
    if ((std::exchange(seen, seen | bit) & bit) != 0) return;
    if (detail_ >= Detail::kBlocks) blocks_.push_back({block, side_depth_ > 0});
    bytes_ += block.size();
  }

  // They matter only if they are not in memory, so a source may save itself the work unless
  // `wants_extents`.
  void add(Extent extent) {
    if (!wants_extents()) return;
    Extent* const last = extents_.empty() ? nullptr : &extents_.back();
    if (last != nullptr && last->file == extent.file && extent.offset >= last->offset &&
        extent.offset <= last->end() + kWorthSkipping) {
      last->size = std::max(last->size, extent.end() - last->offset);
    } else {
      extents_.push_back(extent);
    }
  }

  // Runs `report`; the blocks that it adds count as side blocks (see Layout) if `is_side`.
  template <typename Report>
  void as_side(bool is_side, const Report& report) {
    side_depth_ += is_side ? 1 : 0;
    report();
    side_depth_ -= is_side ? 1 : 0;
  }

  // Blocks that are not compressed have no say in the order, which is all that kBytes is for.
  bool wants_plain_blocks() const { return detail_ >= Detail::kBlocks; }
  // Whether all these rows will be read, one by one in any order.
  bool shuffled() const { return shuffled_; }
  Inputs* first_round() const { return first_; }  // Null in the first round.
  bool wants_extents() const { return detail_ == Detail::kExtents; }
  const std::vector<Wanted>& blocks() const { return blocks_; }
  const std::vector<Extent>& extents() const { return extents_; }
  uint64_t bytes() const { return bytes_; }  // Of the blocks, decoded.

 private:
  Detail detail_;
  bool shuffled_ = false;
  Inputs* first_ = nullptr;
  int side_depth_ = 0;
  uint64_t bytes_ = 0;
  KeyMap<uint64_t> seen_;  // A bit for each key; a store's keys are consecutive.
  std::vector<Wanted> blocks_;
  std::vector<Extent> extents_;
};

}  // namespace batchmill
