#pragma once

#include <algorithm>
#include <cstdint>

#include "base/rows.h"

namespace batchmill {

// How a sequence of `rows` positions is dealt to ranks in batches. Every rank gets the same number
// of full batches; the rest make one last step. A rank of an even deal for which no row is left
// borrows the last row of its own step before.
struct Deal {
  uint64_t rows;
  uint64_t world_size;
  uint64_t batch_size;
  bool drop_last;
  bool even;
  bool may_borrow = true;  // Version 1 of the order repeated a row instead.

  uint64_t full_steps() const { return rows / (world_size * batch_size); }
  uint64_t rest() const { return rows % (world_size * batch_size); }

  // A rank's part of the rest, which may be nothing: equal parts if `even`, else whole batches.
  Range last_share(uint64_t rank) const {
    if (!even) {
      const uint64_t first = std::min(rank * batch_size, rest());
      return {first, std::min(batch_size, rest() - first)};
    }
    const uint64_t each = rest() / world_size;
    const uint64_t larger = rest() % world_size;
    return {(rank * each) + std::min(rank, larger), each + (rank < larger ? 1 : 0)};
  }

  uint64_t steps(uint64_t rank) const {
    const bool has_last = !drop_last && (even ? rest() : last_share(rank).count) > 0;
    return full_steps() + (has_last ? 1 : 0);
  }

  bool borrows(uint64_t rank) const {
    return may_borrow && batch_size > 1 && full_steps() > 0 && steps(rank) > full_steps() &&
           last_share(rank).count == 0;
  }

  // How many positions a rank has had after so many steps.
  uint64_t received(uint64_t rank, uint64_t steps_taken) const {
    const uint64_t steps_had = std::min(steps_taken, steps(rank));
    if (steps_had > full_steps()) return span(rank).count;
    return (steps_had * batch_size) - (steps_had == full_steps() && borrows(rank) ? 1 : 0);
  }

  // A batch when ranks take turns along the sequence.
  Range in_turn(uint64_t rank, uint64_t step) const {
    if (step + 1 >= full_steps() && borrows(rank)) {
      return part_of_lent((((full_steps() - 1) * world_size) + rank) * batch_size, step);
    }
    const uint64_t start = step * world_size * batch_size;
    if (step < full_steps()) return {start + (rank * batch_size), batch_size};
    return {start + last_share(rank).first, last_share(rank).count};
  }

  // A rank's positions when each has one stretch of the sequence, and a batch from that.
  Range span(uint64_t rank) const {
    const uint64_t full = full_steps() * batch_size;
    return {(rank * full) + last_share(rank).first, full + last_share(rank).count};
  }
  Range in_span(uint64_t rank, uint64_t step) const {
    if (step + 1 >= full_steps() && borrows(rank)) {
      return part_of_lent(span(rank).end() - batch_size, step);
    }
    return {span(rank).first + (step * batch_size),
            step < full_steps() ? batch_size : last_share(rank).count};
  }

  // One of the two batches that the full batch at `first` is cut into.
  Range part_of_lent(uint64_t first, uint64_t step) const {
    return step < full_steps() ? Range{first, batch_size - 1} : Range{first + batch_size - 1, 1};
  }
};

}  // namespace batchmill
