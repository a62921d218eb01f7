#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "order/order.h"

namespace batchmill {

// How the pools' rows are dealt.
struct Ranks {
  uint64_t world_size = 1;
  std::vector<uint64_t> batch_sizes;  // By pool, or one for all.
  bool may_borrow = true;             // As in a Deal.

  uint64_t batch_size(size_t pool) const { return batch_sizes[batch_sizes.size() == 1 ? 0 : pool]; }
  bool operator==(const Ranks&) const = default;
};

// A part of an epoch that ran before a resume under other Ranks.
struct Stint {
  Ranks ranks;
  uint64_t steps;
};

// Where a reader starts, and which steps are its own: start, start + stride, and so on. It goes on
// into later epochs, from step start % stride.
struct Cursor {
  uint64_t epoch = 0;
  std::vector<Stint> history;
  Ranks ranks;
  uint64_t rank = 0;
  uint64_t start = 0;
  uint64_t stride = 1;
  std::vector<Stint> earlier{};  // What the epochs before this one carried over.
  SamplerPtr sampler{};          // Of the only pool.
  bool goes_on = true;           // False if the next epoch has a sampler of its own.
};

struct Step {
  size_t pool = 0;
  std::shared_ptr<const Pass> pass;
  uint64_t in_pass = 0;
  bool pool_ends = false;  // The pool has no later step in this epoch.

  std::vector<Range> rows() const { return pass->rows(in_pass); }
  std::vector<uint64_t> draws(uint64_t count) const { return pass->draws(in_pass, count); }
};

// One rank's steps in what `history` leaves of an epoch. For one thread; the order must
// outlive it. Neither making one nor seeking takes work in proportion to rows or steps.
class Epoch {
 public:
  // Starts at step 0, whatever the cursor's `start`.
  Epoch(const Order& order, const Cursor& cursor);

  uint64_t steps() const { return schedule_.steps() - std::min(offset_, schedule_.steps()); }
  void seek(uint64_t step) { schedule_.seek(offset_ + step); }
  // Only before the end.
  Step next();

  // What this epoch and so many more under the same ranks carry over, if anything: the run's
  // stints, or for a sampler that runs on, one whose steps are its positions.
  std::vector<Stint> carried(uint64_t more) const;

  // Table entries built and steps walked so far, for tests of how the order scales.
  uint64_t work() const { return table_entries_ + schedule_.turns_made(); }

 private:
  // Where the history left a pool.
  struct Progress {
    uint64_t pass = 0;
    uint64_t rows_left = 0;
    std::vector<Taken> history;
  };

  // Where a pool's batch lies among its passes, counted from Progress::pass.
  struct Place {
    uint64_t passes_later;
    uint64_t in_pass;
  };

  Deal deal(const Ranks& ranks, size_t pool, uint64_t rows) const;
  Place place(const Ranks& ranks, uint64_t rank, size_t pool, uint64_t batch) const;
  uint64_t whole_steps(const Ranks& ranks, uint64_t rank) const;
  uint64_t steps_left(const Ranks& ranks, uint64_t rank) const;
  uint64_t sampled(const Ranks& ranks) const;
  Schedule schedule(const Ranks& ranks, uint64_t rank, uint64_t steps) const;
  void replay(const Stint& stint);

  const Order* order_;
  uint64_t key_;
  Ranks ranks_;
  uint64_t rank_;
  SamplerPtr sampler_;
  uint64_t drawn_ = 0;         // By the sampler, in earlier epochs.
  uint64_t positions_ = 0;     // The sampler's, in this one.
  std::vector<Stint> stints_;  // Those that were replayed.
  uint64_t offset_ = 0;        // Steps that were carried over under the same ranks.
  std::vector<size_t> turn_order_;
  std::vector<Progress> progress_;
  // Under rules that restart pools, the history leaves this fraction of the epoch.
  uint64_t fraction_left_ = 1;
  uint64_t fraction_of_ = 1;
  Schedule schedule_;
  std::vector<std::pair<uint64_t, std::shared_ptr<const Pass>>> passes_;  // By pool; the latest.
  uint64_t table_entries_ = 0;
};

}  // namespace batchmill
