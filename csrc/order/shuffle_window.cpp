#include "order/shuffle_window.h"

#include <numeric>

#include "base/bytes.h"
#include "order/random.h"

namespace batchmill {
namespace {

// Permutes the blocks in rounds that visit every stretch once. The stretches are visited by the
// golden ratio, so that any run of the result, also one shorter than a round, is spread evenly.
std::vector<uint64_t> stratified_blocks(uint64_t blocks, uint64_t window_blocks, uint64_t key) {
  const uint64_t rounds = ceil_div(blocks, window_blocks);
  const uint64_t stretches = ceil_div(blocks, rounds);
  std::vector<uint64_t> drawn(stretches * rounds);
  std::iota(drawn.begin(), drawn.end(), 0);
  for (uint64_t stretch = 0; stretch < stretches; ++stretch) {
    shuffle(std::span(drawn).subspan(stretch * rounds, rounds), derive(key, stretch));
  }

  uint64_t hop = below(stretches, 0x9e3779b97f4a7c15);
  while (std::gcd(hop, stretches) != 1) ++hop;
  uint64_t stretch = below(stretches, derive(key, stretches));
  std::vector<uint64_t> order;
  order.reserve(blocks);
  for (uint64_t visit = 0; visit < drawn.size(); ++visit, stretch = (stretch + hop) % stretches) {
    const uint64_t block = drawn[(stretch * rounds) + (visit / stretches)];
    if (block < blocks) order.push_back(block);
  }
  return order;
}

}  // namespace

ShuffleWindow::ShuffleWindow(std::vector<Range> rows, std::optional<uint64_t> key)
    : rows_(std::move(rows)) {
  for (const Range range : rows_) bounds_.push_back(bounds_.back() + range.count);
  if (key) permutation_.emplace(size(), *key);
}

void ShuffleWindow::append_rows(Range positions, std::vector<Range>& out) const {
  if (!permutation_) {
    for_each_part(bounds_, {&positions, 1}, [&](size_t part, Range range) {
      add_rows(out, {rows_[part].first + range.first, range.count});
    });
    return;
  }
  std::vector<uint64_t> places(positions.count);
  permutation_->values(positions.first, places);
  const size_t before = out.size();
  out.resize(before + places.size());
  const auto starts = std::span(bounds_).first(rows_.size());
  for (size_t i = 0; i < places.size(); ++i) {
    const size_t part = part_of(starts, places[i]);
    out[before + i] = {rows_[part].first + places[i] - starts[part], 1};
  }
}

std::vector<ShuffleWindowPtr> shuffled_windows(const Layout& layout, uint64_t window_blocks,
                                               const Deal& deal, uint64_t key) {
  const auto blocks = stratified_blocks(layout.blocks(), window_blocks, derive(key, 0));
  auto next_block = blocks.begin();
  Range unused{0, 0};
  std::vector<ShuffleWindowPtr> windows;
  for (uint64_t rank = 0; rank < deal.world_size; ++rank) {
    std::vector<Range> span;
    for (uint64_t wanted = deal.span(rank).count; wanted > 0;) {
      if (unused.count == 0) {
        const uint64_t block = *next_block++;
        unused = {layout.bounds[block], layout.bounds[block + 1] - layout.bounds[block]};
      }
      const uint64_t count = std::min(wanted, unused.count);
      span.push_back({unused.first, count});
      unused = {unused.first + count, unused.count - count};
      wanted -= count;
    }
    const uint64_t groups = ceil_div(span.size(), window_blocks);
    for (uint64_t group = 0; group < groups; ++group) {
      std::vector<Range> rows(span.data() + scaled(group, span.size(), groups),
                              span.data() + scaled(group + 1, span.size(), groups));
      windows.push_back(
          std::make_shared<ShuffleWindow>(std::move(rows), derive(key, 1 + windows.size())));
    }
  }
  return windows;
}

}  // namespace batchmill
