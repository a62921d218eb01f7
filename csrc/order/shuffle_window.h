#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/rows.h"
#include "order/deal.h"
#include "order/layout.h"
#include "order/permutation.h"

namespace batchmill {

// Rows that are shuffled among themselves, or with no key left in order. Immutable.
class ShuffleWindow {
 public:
  ShuffleWindow(std::vector<Range> rows, std::optional<uint64_t> key);

  uint64_t size() const { return bounds_.back(); }
  Rows rows() const { return rows_; }

  // Appends the rows at these positions.
  void append_rows(Range positions, std::vector<Range>& out) const;

 private:
  std::vector<Range> rows_;
  std::vector<uint64_t> bounds_{0};
  std::optional<Permutation> permutation_;
};

using ShuffleWindowPtr = std::shared_ptr<const ShuffleWindow>;

// Some consecutive positions of a window.
struct Piece {
  ShuffleWindowPtr window;
  Range positions;
};

// A windowed pass is its windows, end to end. Each has at most `window_blocks` blocks, one from
// each of as many equal stretches of the data, and lies in one rank's span of `deal`.
//
// Gives the pieces at the `wanted` positions of that pass, which ascend. No other window is made.
std::vector<Piece> shuffled_pieces(const Layout& layout, uint64_t window_blocks, const Deal& deal,
                                   uint64_t key, Rows wanted);

}  // namespace batchmill
