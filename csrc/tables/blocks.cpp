#include "tables/blocks.h"

#include <algorithm>

#include "base/rows.h"
#include "order/random.h"

namespace batchmill::tables {
namespace {

uint64_t total_bytes(const Pieces* pieces) {
  uint64_t bytes = 0;
  for (size_t i = 0; i + 1 < pieces->bounds().size(); ++i) bytes += pieces->cost(i).own;
  return bytes;
}

// What a block that grows has touched of one leaf.
class Reach {
 public:
  explicit Reach(const Pieces* pieces) : pieces_(pieces) {}

  // Adds the bytes that these rows bring in, and those that are their own.
  void add(Range rows, bool starts_block, uint64_t& touched, uint64_t& own) {
    const std::vector<uint64_t>& bounds = pieces_->bounds();
    if (starts_block) counted_ = shared_ = UINT64_MAX;
    for (size_t piece = part_of(bounds, rows.first); bounds[piece] < rows.end(); ++piece) {
      const Pieces::Cost cost = pieces_->cost(piece);
      const uint64_t common =
          std::min(rows.end(), bounds[piece + 1]) - std::max(rows.first, bounds[piece]);
      if (common == 0) continue;
      own += scaled(cost.own, common, bounds[piece + 1] - bounds[piece]);
      if (std::exchange(counted_, piece) != piece) touched += cost.own;
      if (cost.shared > 0 && std::exchange(shared_, cost.shared_number) != cost.shared_number) {
        touched += cost.shared;
      }
    }
  }

 private:
  const Pieces* pieces_;
  uint64_t counted_ = UINT64_MAX;
  uint64_t shared_ = UINT64_MAX;
};

}  // namespace

Layout blocks_of(std::vector<const Pieces*> leaves, uint64_t rows) {
  // A dictionary may outweigh all its pages, and then the block ends at this size.
  constexpr uint64_t kLargestWanted = uint64_t{64} << 20;
  uint64_t bytes = 0;
  for (const Pieces* const pieces : leaves) bytes += total_bytes(pieces);
  std::erase_if(leaves, [](const Pieces* pieces) { return !pieces->in_blocks(); });
  if (leaves.empty()) return Layout::plain(rows, bytes);

  Layout layout{.compressed = true};
  std::vector<Reach> reaches(leaves.begin(), leaves.end());
  const Pieces& leader = *std::ranges::max(leaves, {}, total_bytes);
  const std::vector<uint64_t>& bounds = leader.bounds();
  uint64_t touched = 0;
  uint64_t own = 0;
  for (size_t piece = 0; piece + 1 < bounds.size(); ++piece) {
    const Range added{bounds[piece], bounds[piece + 1] - bounds[piece]};
    if (added.count == 0) continue;
    for (Reach& reach : reaches) reach.add(added, added.first == layout.rows(), touched, own);
    const bool ends_group = added.end() == rows || leader.cost(piece + 1).shared_number !=
                                                       leader.cost(piece).shared_number;
    const bool is_worth_it = touched <= 2 * own || ends_group || own >= kLargestWanted;
    if (added.end() < rows && !(is_worth_it && touched >= kBlockBytes / 4)) continue;
    layout.bounds.push_back(added.end());
    layout.bytes += std::exchange(touched, 0);
    own = 0;
  }
  return layout;
}

}  // namespace batchmill::tables
