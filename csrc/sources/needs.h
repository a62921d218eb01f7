#pragma once

#include <cstdint>
#include <vector>

#include "base/key_map.h"
#include "sources/block.h"
#include "storage/file.h"

namespace batchmill {

// What reading some rows will touch, as a source reports it. Used by one thread.
class Needs {
 public:
  struct Wanted {
    Block block;
    bool is_side;  // Its rows belong to several blocks of the layout, so other windows need it too.
  };

  struct Extent {
    const File* file;
    uint64_t offset;
    uint64_t size;
  };

  explicit Needs(bool wants_extents = false) : wants_extents_(wants_extents) {}

  // A block to decode. Naming it again is harmless.
  void add(Block block) {
    if (!seen_.insert(block.key(), true)) return;
    blocks_.push_back({block, side_depth_ > 0});
    bytes_ += block.size();
  }

  // Bytes read straight from a mapping. They matter only on a slow disk, so a source may save
  // itself the work unless `wants_extents`.
  void add(Extent extent) {
    if (!wants_extents_) return;
    constexpr uint64_t kGap = 16 << 10;  // Less than this is cheaper to read than to skip.
    Extent* const last = extents_.empty() ? nullptr : &extents_.back();
    if (last != nullptr && last->file == extent.file && extent.offset >= last->offset &&
        extent.offset <= last->offset + last->size + kGap) {
      last->size = std::max(last->size, extent.offset + extent.size - last->offset);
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

  bool wants_extents() const { return wants_extents_; }
  const std::vector<Wanted>& blocks() const { return blocks_; }
  const std::vector<Extent>& extents() const { return extents_; }
  uint64_t bytes() const { return bytes_; }  // Of the blocks, decoded.

 private:
  bool wants_extents_;
  int side_depth_ = 0;
  uint64_t bytes_ = 0;
  KeyMap<bool> seen_;
  std::vector<Wanted> blocks_;
  std::vector<Extent> extents_;
};

}  // namespace batchmill
