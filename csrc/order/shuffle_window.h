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

// Positions that give rows whose blocks are loaded together. Immutable.
class Window {
 public:
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  virtual ~Window() = default;

  // Differs from that of every other window of its pass.
  uint64_t id() const { return id_; }
  // All that it may give.
  Rows rows() const { return rows_; }

  // Appends the rows at these positions.
  virtual void append_rows(Range positions, std::vector<Range>& out) const = 0;

 protected:
  Window(uint64_t id, std::vector<Range> rows) : id_(id), rows_(std::move(rows)) {}

 private:
  uint64_t id_;
  std::vector<Range> rows_;
};

using WindowPtr = std::shared_ptr<const Window>;

// Rows that are shuffled among themselves, or with no key left in order.
class ShuffleWindow final : public Window {
 public:
  ShuffleWindow(Rows rows, std::optional<uint64_t> key);

  uint64_t size() const { return bounds_.back(); }
  void append_rows(Range positions, std::vector<Range>& out) const override;

 private:
  std::vector<uint64_t> bounds_{0};
  std::optional<Permutation> permutation_;
};

// Some consecutive positions of a window.
struct Piece {
  WindowPtr window;
  Range positions;
};

// For a pass that is one window.
std::vector<Piece> pieces_of(const WindowPtr& window, Rows wanted);

// The blocks with these bounds, in an order in which any `window_blocks` in a row are spread evenly
// over the data. They are some of the layout's.
std::vector<Range> spread_blocks(const Layout& layout, std::span<const uint64_t> bounds,
                                 uint64_t window_blocks, uint64_t key);

// A windowed pass is its windows, end to end. Each has at most `window_blocks` blocks, one from
// each of as many equal stretches of the data, and lies in one rank's span of `deal`. Where blocks
// are in streams, those are shuffled whole, and a rank reads several of its own side by side.
//
// Gives the pieces at the `wanted` positions of that pass, which ascend. No other window is made.
std::vector<Piece> shuffled_pieces(const Layout& layout, uint64_t window_blocks, const Deal& deal,
                                   uint64_t key, Rows wanted);

}  // namespace batchmill
