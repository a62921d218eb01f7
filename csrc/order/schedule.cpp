#include "order/schedule.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <queue>

namespace batchmill {

Schedule::Schedule(Rule rule, std::span<const Entry> entries, uint64_t max_active, uint64_t steps) {
  if (rule == Rule::kInterleave) {
    interleave(entries, max_active);
  } else {
    for (const Entry& entry : entries) {
      double rate = rule == Rule::kWeighted ? entry.weight : 1;
      if (rule == Rule::kProportional) rate = static_cast<double>(entry.steps);
      timelines_.push_back(
          {entry.pool, 0, rate, restarts(rule) ? steps : entry.steps, timelines_.size()});
    }
  }
  for (const Entry& entry : entries) steps_ = restarts(rule) ? steps : steps_ + entry.steps;
  seek(0);
}

// Time counts rounds. Each pool takes the place that comes free first, and keeps its turn there.
void Schedule::interleave(std::span<const Entry> entries, uint64_t max_active) {
  using Place = std::pair<uint64_t, uint64_t>;  // The round from which it is free, and its turn.
  std::priority_queue<Place, std::vector<Place>, std::greater<>> places;
  for (uint64_t turn = 0; turn < std::min<uint64_t>(max_active, entries.size()); ++turn) {
    places.emplace(0, turn);
  }
  for (const Entry& entry : entries) {
    const auto [round, turn] = places.top();
    places.pop();
    timelines_.push_back({entry.pool, static_cast<double>(round), 1, entry.steps, turn});
    places.emplace(round + entry.steps, turn);
  }
}

uint64_t Schedule::Timeline::batches_before(double moment) const {
  // The estimate is off by rounding at most; `time` has the last word.
  const double estimate = std::clamp((moment - start) * rate, 0.0, static_cast<double>(limit));
  uint64_t count = std::min(static_cast<uint64_t>(estimate), limit);
  while (count > 0 && time(count - 1) >= moment) --count;
  while (count < limit && time(count) < moment) ++count;
  return count;
}

void Schedule::seek(uint64_t step) {
  step = std::min(step, steps_);
  const auto too_late = [&](double moment) {
    uint64_t count = 0;
    return std::any_of(timelines_.begin(), timelines_.end(), [&](const Timeline& timeline) {
      count += timeline.batches_before(moment);
      return count > step;
    });
  };
  // Positive doubles are ordered as their bits are.
  uint64_t early = 0;
  auto late = std::bit_cast<uint64_t>(std::numeric_limits<double>::max());
  while (step > 0 && late - early > 1) {
    const uint64_t middle = early + ((late - early) / 2);
    (too_late(std::bit_cast<double>(middle)) ? late : early) = middle;
  }

  heap_.clear();
  uint64_t reached = 0;
  for (size_t i = 0; i < timelines_.size(); ++i) {
    timelines_[i].given = timelines_[i].batches_before(std::bit_cast<double>(early));
    reached += timelines_[i].given;
    enqueue(i);
  }
  for (; reached < step; ++reached) next();  // Among pools that are due at the same moment.
}

void Schedule::enqueue(size_t timeline) {
  const Timeline& due = timelines_[timeline];
  if (due.given == due.limit) return;
  heap_.push_back({due.time(due.given), due.precedence, timeline});
  std::push_heap(heap_.begin(), heap_.end(), std::greater<>());
}

Schedule::Turn Schedule::next() {
  std::pop_heap(heap_.begin(), heap_.end(), std::greater<>());
  const size_t index = heap_.back().timeline;
  heap_.pop_back();
  Timeline& timeline = timelines_[index];
  const uint64_t batch = timeline.given++;
  enqueue(index);
  ++turns_made_;
  return {timeline.pool, batch, timeline.given == timeline.limit};
}

std::vector<uint64_t> Schedule::given(size_t pools) const {
  std::vector<uint64_t> counts(pools);
  for (const Timeline& timeline : timelines_) counts[timeline.pool] = timeline.given;
  return counts;
}

}  // namespace batchmill
