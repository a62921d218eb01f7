#include "order/order.h"

#include <algorithm>

#include "base/bytes.h"
#include "order/random.h"

namespace batchmill {
namespace {

// Reading in order gains nothing from holding more than this, or twice that over a network.
constexpr uint64_t kInOrderLoad = uint64_t{2} << 20;
constexpr uint64_t kInOrderWindow = uint64_t{32} << 20;
// A default window that has had to grow this far needs all of it for mixing.
constexpr uint64_t kWidestDefault = uint64_t{4} << 30;

}  // namespace

Order::Order(std::vector<Layout> layouts, OrderOptions options)
    : layouts_(std::move(layouts)), options_(std::move(options)) {
  is_lean_ = options_.window_given || options_.window_bytes < kWidestDefault;
  uint64_t windowed = 0;
  for (Layout& layout : layouts_) {
    if (!has_windows(layout)) continue;
    if (options_.unties) layout.untie();
    layout.join_tied(options_.window_bytes /
                     std::min<uint64_t>(pools(), options_.max_active.value_or(pools())));
    ++windowed;
    remote_ = remote_ || layout.remote;
    is_lean_ = is_lean_ && layout.is_lean;
    block_bytes_ =
        std::max(block_bytes_, ceil_div(layout.bytes + layout.side_reach, layout.blocks()));
  }
  const uint64_t blocks_that_fit = std::max<uint64_t>(1, options_.window_bytes / block_bytes_);
  const bool crowded = options_.rule == Rule::kInterleave && !fits() && windowed > blocks_that_fit;
  max_active_ = std::min<uint64_t>(
      pools(), options_.max_active.value_or(crowded ? blocks_that_fit : pools()));
  sharers_ = std::max<uint64_t>(1, std::min(max_active_, windowed));
  for (const Layout& layout : layouts_) {
    mixings_.push_back(choose_mixing(layout, options_.window_bytes / sharers_));
  }
}

bool Order::has_windows(const Layout& layout) const {
  return layout.rows() > 0 && (layout.compressed || layout.remote || options_.window_given);
}

Mixing Order::choose_mixing(const Layout& layout, uint64_t share) const {
  Mixing mixing{.shuffle = options_.shuffle, .spans = options_.spans};
  if (!has_windows(layout)) return mixing;
  mixing.load_bytes = std::clamp<uint64_t>(share / 2, 1, kInOrderLoad);
  if (!options_.shuffle || fits() || layout.bytes + layout.side_bytes <= share) return mixing;

  if (options_.scattered) return {.load_bytes = 1};  // Each step loads its own blocks.

  if (is_lean_) share /= 2;
  // Side blocks are counted either for each block that touches them, or once for all.
  const uint64_t apart =
      scaled(share, layout.blocks(), std::max<uint64_t>(1, layout.bytes + layout.side_reach));
  const uint64_t together =
      scaled(share - std::min(share, layout.side_bytes), layout.blocks(), layout.bytes + 1);
  mixing.window_blocks = std::clamp<uint64_t>(std::max(apart, together), 1, layout.blocks());
  return mixing;
}

uint64_t Order::step_budget() const {
  return block_budget() * (is_lean_ && options_.shuffle ? 2 : 1);
}

uint64_t Order::block_budget() const {
  uint64_t window = options_.window_bytes;
  if (is_lean_ && std::ranges::any_of(mixings_, &Mixing::window_blocks)) window /= 2;
  if (!options_.shuffle) window = std::min(window, sharers_ * kInOrderWindow * (remote_ ? 2 : 1));
  window = std::max(window, block_bytes_);
  return (2 * window) + (window / 4);  // Blocks vary in size, and two windows must still fit.
}

}  // namespace batchmill
