#include "order/epoch.h"

#include <algorithm>
#include <numeric>

#include "order/random.h"

namespace batchmill {
namespace {

// Removes the last stint and gives its steps, if these ranks continue it.
uint64_t take_last(std::vector<Stint>& stints, const Ranks& ranks) {
  if (stints.empty() || stints.back().ranks != ranks) return 0;
  const uint64_t steps = stints.back().steps;
  stints.pop_back();
  return steps;
}

}  // namespace

Epoch::Epoch(const Order& order, const Cursor& cursor)
    : order_(&order),
      key_(derive(derive(order.options().seed, 0), order.options().carry_over ? 0 : cursor.epoch)),
      ranks_(cursor.ranks),
      rank_(cursor.rank),
      sampler_(cursor.sampler),
      turn_order_(order.pools()),
      progress_(order.pools()),
      passes_(order.pools()) {
  std::iota(turn_order_.begin(), turn_order_.end(), 0);
  if (order.options().shuffle) shuffle(std::span(turn_order_), derive(key_, 0));
  for (size_t pool = 0; pool < order.pools(); ++pool) {
    progress_[pool].rows_left = order.layout(pool).rows();
  }
  if (sampler_) {
    positions_ = sampled(cursor.history.empty() ? ranks_ : cursor.history.front().ranks);
    progress_[0].rows_left = positions_;
    for (const Stint& stint : cursor.earlier) drawn_ += stint.steps;
  }

  // With carry-over the run is one long epoch, of which this is a stretch.
  const bool carries = order.options().carry_over;
  if (carries) stints_ = cursor.earlier;
  for (Stint stint : cursor.history) {
    if (restarts(order.options().rule)) {
      const uint64_t left = steps_left(stint.ranks, 0);
      stint.steps = std::min(stint.steps, left);
      fraction_left_ = left - stint.steps;
      fraction_of_ = std::max<uint64_t>(1, whole_steps(stint.ranks, 0));
    }
    if (carries) stint.steps += take_last(stints_, stint.ranks);
    stints_.push_back(stint);
  }
  offset_ = carries ? take_last(stints_, ranks_) : 0;
  for (const Stint& stint : stints_) replay(stint);
  schedule_ = schedule(ranks_, rank_, offset_ + steps_left(ranks_, rank_));
  if (offset_ > 0) seek(0);
}

std::vector<Stint> Epoch::carried(uint64_t more) const {
  if (sampler_ && sampler_->runs_on()) {
    const Ranks one{1, {1}};
    return {{one, drawn_ + positions_ + (more * sampled(ranks_))}};
  }
  if (!order_->options().carry_over) return {};
  std::vector<Stint> stints = stints_;
  stints.push_back({ranks_, offset_ + steps() + (more * whole_steps(ranks_, rank_))});
  return stints;
}

// One that runs on leaves what `drop_last` would drop to the next epoch.
uint64_t Epoch::sampled(const Ranks& ranks) const {
  const Deal all = deal(ranks, 0, sampler_->size());
  return all.rows - (all.drop_last && sampler_->runs_on() ? all.rest() : 0);
}

Deal Epoch::deal(const Ranks& ranks, size_t pool, uint64_t rows) const {
  return {rows,
          ranks.world_size,
          ranks.batch_size(pool),
          order_->options().drop_last,
          order_->options().even,
          ranks.may_borrow};
}

Epoch::Place Epoch::place(const Ranks& ranks, uint64_t rank, size_t pool, uint64_t batch) const {
  const uint64_t first = deal(ranks, pool, progress_[pool].rows_left).steps(rank);
  if (batch < first) return {0, batch};
  const uint64_t whole = deal(ranks, pool, order_->layout(pool).rows()).steps(rank);
  return {1 + ((batch - first) / whole), (batch - first) % whole};
}

// The length of an epoch with no history, under a rule that restarts pools.
uint64_t Epoch::whole_steps(const Ranks& ranks, uint64_t rank) const {
  const OrderOptions& options = order_->options();
  uint64_t sum = 0;
  uint64_t longest = 0;
  uint64_t pools = 0;
  for (size_t pool = 0; pool < order_->pools(); ++pool) {
    const uint64_t steps = deal(ranks, pool, order_->layout(pool).rows()).steps(rank);
    if (steps == 0) continue;
    sum += steps;
    longest = std::max(longest, steps);
    ++pools;
  }
  return options.rule == Rule::kLongest ? pools * longest : options.steps.value_or(sum);
}

uint64_t Epoch::steps_left(const Ranks& ranks, uint64_t rank) const {
  const uint64_t whole = restarts(order_->options().rule) ? whole_steps(ranks, rank) : 0;
  return whole - scaled(whole, fraction_of_ - fraction_left_, fraction_of_);
}

// `steps` is for rules that restart pools.
Schedule Epoch::schedule(const Ranks& ranks, uint64_t rank, uint64_t steps) const {
  const OrderOptions& options = order_->options();
  const bool restart = restarts(options.rule);
  std::vector<Schedule::Entry> entries;
  for (const size_t pool : turn_order_) {
    const uint64_t rows = restart ? order_->layout(pool).rows() : progress_[pool].rows_left;
    const uint64_t own = deal(ranks, pool, rows).steps(rank);
    const double weight = options.weights.empty() ? 1 : options.weights[pool];
    if (own > 0 && weight > 0) entries.push_back({pool, own, weight});
  }
  return {options.rule, entries, order_->max_active(), steps};
}

void Epoch::replay(const Stint& stint) {
  const Ranks& ranks = stint.ranks;
  const bool restart = restarts(order_->options().rule);
  // Ranks of an uneven deal follow schedules of their own. Where pools restart anyway, the first
  // rank's stands for all.
  const uint64_t schedules = order_->options().even || restart ? 1 : ranks.world_size;
  std::vector<std::vector<uint64_t>> given;
  for (uint64_t rank = 0; rank < schedules; ++rank) {
    Schedule past = schedule(ranks, rank, stint.steps);
    past.seek(stint.steps);
    given.push_back(past.given(order_->pools()));
    table_entries_ += past.turns_made();
  }

  for (size_t pool = 0; pool < order_->pools(); ++pool) {
    std::vector<uint64_t> steps;
    steps.reserve(given.size());
    for (const auto& counts : given) steps.push_back(counts[pool]);
    if (*std::max_element(steps.begin(), steps.end()) == 0) continue;
    Progress& progress = progress_[pool];
    if (restart) {
      const Place last = place(ranks, 0, pool, steps[0] - 1);
      if (last.passes_later > 0) {
        progress = {progress.pass + last.passes_later, order_->layout(pool).rows(), {}};
      }
      steps[0] = last.in_pass + 1;
    }
    progress.history.push_back({deal(ranks, pool, progress.rows_left), std::move(steps)});
    progress.rows_left -= progress.history.back().rows();
  }
}

Step Epoch::next() {
  const Schedule::Turn turn = schedule_.next();
  const Place at = place(ranks_, rank_, turn.pool, turn.batch);
  auto& [passes_later, pass] = passes_[turn.pool];
  if (!pass || passes_later != at.passes_later) {
    const Layout& layout = order_->layout(turn.pool);
    const Progress fresh{progress_[turn.pool].pass + at.passes_later, layout.rows(), {}};
    const Progress& progress = at.passes_later == 0 ? progress_[turn.pool] : fresh;
    pass = std::make_shared<Pass>(
        layout, order_->mixing(turn.pool), derive(derive(key_, 1 + turn.pool), progress.pass),
        progress.history, deal(ranks_, turn.pool, progress.rows_left), rank_, sampler_, drawn_);
    passes_later = at.passes_later;
    table_entries_ += pass->table_entries();
  }
  return {turn.pool, turn.last ? std::move(pass) : pass, at.in_pass, turn.last};
}

}  // namespace batchmill
