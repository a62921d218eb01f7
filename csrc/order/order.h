#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "order/layout.h"
#include "order/pass.h"
#include "order/schedule.h"

namespace batchmill {

struct OrderOptions {
  bool shuffle = false;
  uint64_t seed = 0;
  bool drop_last = false;
  bool even = true;
  bool spans = false;      // Each rank has one stretch of the rows even without a shuffle.
  bool scattered = false;  // A sampler takes rows from anywhere, so there are no windows.

  uint64_t window_bytes = uint64_t{256} << 20;
  bool window_given = false;  // Then uncompressed pools are shuffled in windows too.
  bool unties = false;  // Version 1 of the order shuffled some overlapping rows' blocks apart.
  // The decoded size of all the pools, counting blocks that they share once.
  uint64_t stored_bytes = 0;

  Rule rule = Rule::kInterleave;
  std::optional<uint64_t> max_active;
  std::vector<double> weights;  // By pool, or empty.
  std::optional<uint64_t> steps;
  bool carry_over = false;  // Pools that restart go on, in the next epoch, where they were.

  bool shuffles_blocks() const { return shuffle && !scattered; }
};

// All that decides which rows make which batch, but for the epoch and how it is dealt. A lone
// source is one pool. Immutable; it does no I/O.
class Order {
 public:
  Order(std::vector<Layout> layouts, OrderOptions options);

  const OrderOptions& options() const { return options_; }
  size_t pools() const { return layouts_.size(); }
  const Layout& layout(size_t pool) const { return layouts_[pool]; }
  const Mixing& mixing(size_t pool) const { return mixings_[pool]; }

  // How many pools may be in progress at once.
  uint64_t max_active() const { return max_active_; }

  // Whether all blocks fit in the window, and so stay decoded.
  bool fits() const { return options_.stored_bytes <= options_.window_bytes; }

  // What the largest pool's typical block needs decoded.
  uint64_t block_bytes() const { return block_bytes_; }

  // How many decoded bytes a reader may hold: the windows in use and the next ones.
  uint64_t block_budget() const;
  // What one step may hold, if its blocks happen to be the largest.
  uint64_t step_budget() const;

 private:
  bool has_windows(const Layout& layout) const;
  Mixing choose_mixing(const Layout& layout, uint64_t share) const;

  std::vector<Layout> layouts_;
  OrderOptions options_;
  std::vector<Mixing> mixings_;
  uint64_t max_active_;
  uint64_t sharers_;  // Of the window.
  uint64_t block_bytes_ = 1;
  bool remote_ = false;
  bool is_lean_ = false;
};

}  // namespace batchmill
