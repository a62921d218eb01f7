#include "order/pass.h"

#include <algorithm>

#include "base/bytes.h"
#include "order/random.h"

namespace batchmill {
namespace {

// What stands at these positions of a sequence of ranges.
std::vector<Range> pick(Rows sequence, Rows positions) {
  std::vector<uint64_t> bounds{0};
  for (const Range range : sequence) bounds.push_back(bounds.back() + range.count);
  std::vector<Range> picked;
  for_each_part(bounds, positions, [&](size_t part, Range range) {
    add_rows(picked, {sequence[part].first + range.first, range.count});
  });
  return picked;
}

// The positions of its deal that no rank has had.
std::vector<Range> not_delivered(const Taken& taken, bool in_spans) {
  const Deal& deal = taken.deal;
  std::vector<Range> left;
  if (in_spans) {
    for (uint64_t rank = 0; rank < deal.world_size; ++rank) {
      const uint64_t had = deal.received(rank, taken.steps_of(rank));
      add_rows(left, {deal.span(rank).first + had, deal.span(rank).count - had});
    }
    return left;
  }
  // Ranks differ in their steps only when the deal is not even.
  const auto [fewest, most] = std::minmax_element(taken.steps.begin(), taken.steps.end());
  for (uint64_t step = *fewest; step < *most; ++step) {
    for (uint64_t rank = 0; rank < deal.world_size; ++rank) {
      if (step >= taken.steps_of(rank)) add_rows(left, deal.in_turn(rank, step));
    }
  }
  for (uint64_t rank = 0; *most == deal.full_steps() && rank < deal.world_size; ++rank) {
    if (deal.borrows(rank)) add_rows(left, deal.in_turn(rank, *most));
  }
  const uint64_t end = std::min(deal.rows, *most * deal.world_size * deal.batch_size);
  add_rows(left, {end, deal.rows - end});
  return left;
}

}  // namespace

uint64_t Taken::rows() const {
  uint64_t total = 0;
  for (uint64_t rank = 0; rank < deal.world_size; ++rank) {
    total += deal.received(rank, steps_of(rank));
  }
  return total;
}

Pass::Pass(const Layout& layout, const Mixing& mixing, uint64_t key,
           const std::vector<Taken>& history, const Deal& deal, uint64_t rank, SamplerPtr sampler,
           uint64_t drawn)
    : mixing_(mixing), key_(key), sampler_(std::move(sampler)), deal_(deal), rank_(rank) {
  const uint64_t rows_per_load = scaled(mixing.load_bytes, layout.rows(),
                                        layout.bytes + layout.side_reach + mixing.load_bytes + 1);
  // Ranks that take turns share each block, but they fetch only their own extents.
  const bool is_alone = mixing.spans || (layout.remote && !layout.compressed);
  const uint64_t sharers = is_alone ? 1 : deal.world_size;
  steps_per_load_ = std::max<uint64_t>(1, rows_per_load / (sharers * deal.batch_size));

  const Deal& first = history.empty() ? deal : history.front().deal;
  const Range all{0, first.rows};
  const auto pieces_at = [&](Rows wanted, uint64_t window_blocks) {
    if (sampler_)
      return sampler_->pieces({layout, mixing.window_blocks, key, first, drawn}, wanted);
    if (window_blocks > 0) return shuffled_pieces(layout, window_blocks, first, key, wanted);
    const auto order = mixing.shuffle ? std::optional(key) : std::nullopt;
    return pieces_of(std::make_shared<ShuffleWindow>(Rows(&all, 1), order), wanted);
  };

  std::vector<Range> left{all};
  for (const Taken& taken : history) left = pick(left, not_delivered(taken, in_spans()));
  const Range own = mixing.window_blocks > 0 ? deal.span(rank) : Range{0, deal.rows};
  pieces_ = pieces_at(pick(left, {&own, 1}), mixing.window_blocks);
  if (deal.steps(rank) > deal.full_steps() && positions(deal.full_steps()).count == 0) {
    const Range again{(rank - deal.rest()) % first.rows, 1};
    repeated_ = pieces_at({&again, 1}, 0).front();
  }
  bounds_ = {own.first};
  for (const Piece& piece : pieces_) bounds_.push_back(bounds_.back() + piece.positions.count);
}

uint64_t Pass::table_entries() const {
  uint64_t entries = 0;
  for (const Piece& piece : pieces_) entries += 1 + piece.window->rows().size();
  return entries;
}

Range Pass::positions(uint64_t step) const {
  return in_spans() ? deal_.in_span(rank_, step) : deal_.in_turn(rank_, step);
}

std::vector<Range> Pass::rows(uint64_t step) const {
  const Range wanted = positions(step);
  std::vector<Range> rows;
  if (wanted.count == 0) repeated_.window->append_rows(repeated_.positions, rows);
  for_each_part(bounds_, {&wanted, 1}, [&](size_t part, Range range) {
    const Piece& piece = pieces_[part];
    piece.window->append_rows({piece.positions.first + range.first, range.count}, rows);
  });
  return rows;
}

std::vector<uint64_t> Pass::draws(uint64_t step, uint64_t count) const {
  // The order derives its keys from small numbers.
  constexpr uint64_t kPlaces = UINT64_MAX - 1;
  constexpr uint64_t kRepeats = UINT64_MAX - 2;
  const Range wanted = positions(step);
  std::vector<uint64_t> keys;
  keys.reserve(count);
  if (wanted.count == 0) keys.push_back(derive(derive(key_, kRepeats), rank_));
  for_each_part(bounds_, {&wanted, 1}, [&](size_t part, Range range) {
    const Piece& piece = pieces_[part];
    const uint64_t window = derive(derive(key_, kPlaces), piece.window->id());
    for (uint64_t at = range.first; at < range.end(); ++at) {
      keys.push_back(derive(window, piece.positions.first + at));
    }
  });
  while (keys.size() < count) keys.push_back(derive(keys[0], keys.size()));  // A whole batch's.
  return keys;
}

Range Pass::loads(uint64_t step) const {
  const Range wanted = positions(step);
  if (mixing_.load_bytes == 0 || wanted.count == 0) return {0, 0};
  if (!mixing_.shuffle) return {step / steps_per_load_, 1};
  if (mixing_.window_blocks == 0) return {0, 1};
  const uint64_t first = part_of(bounds_, wanted.first);
  return {first, part_of(bounds_, wanted.end() - 1) - first + 1};
}

std::vector<Range> Pass::rows_of_load(uint64_t load) const {
  if (mixing_.shuffle) {
    const Rows rows = pieces_[load].window->rows();
    return {rows.begin(), rows.end()};
  }
  std::vector<Range> loaded;
  const uint64_t end = std::min((load + 1) * steps_per_load_, deal_.steps(rank_));
  for (uint64_t step = load * steps_per_load_; step < end; ++step) {
    for (const Range range : rows(step)) add_rows(loaded, range);
  }
  return loaded;
}

}  // namespace batchmill
