#pragma once

#include <optional>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sources/source.h"

namespace batchmill {

// Which pieces of which lists make each row of `length` items. Saved states depend on it.
struct Packing {
  struct Piece {
    uint64_t row;
    uint32_t first;
    uint32_t count;
  };

  uint64_t length;
  bool split;
  std::optional<uint32_t> of_long;  // The items that are kept of a longer list, if not all.
  std::vector<uint32_t> lengths;    // Of the lists.
  std::vector<Piece> pieces;        // Pack by pack.
  std::vector<uint64_t> starts{0};  // The first piece of each pack, and then the total.
  std::vector<uint64_t> groups{0};  // The first pack of each run that shares blocks, likewise.

  // `blocks` are the bounds of the lists' blocks. With `split`, they are joined and cut; otherwise
  // neighbouring blocks are packed by best fit, longest first.
  Packing(std::vector<uint32_t> lengths_given, std::span<const uint64_t> blocks, uint64_t length,
          bool split, std::optional<uint32_t> of_long);

  uint32_t kept(uint64_t row) const {
    return lengths[row] > length ? of_long.value_or(lengths[row]) : lengths[row];
  }

  uint64_t packs() const { return starts.size() - 1; }
  std::span<const Piece> pieces_of(Range packs) const {
    return std::span(pieces).first(starts[packs.end()]).subspan(starts[packs.first]);
  }
};

// The base's lists, packed, with `fills` after them. The schema may have two more int32 columns:
// each item's segment, and its position in that.
SourcePtr packs(SourcePtr base, Schema schema, std::shared_ptr<const Packing> packing,
                std::vector<std::string> fills);

}  // namespace batchmill
