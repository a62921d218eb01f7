#pragma once

#include <cstdint>
#include <vector>

#include "order/deal.h"
#include "order/layout.h"
#include "order/sampler.h"

namespace batchmill {

// How one pool's rows are mixed.
struct Mixing {
  bool shuffle = false;
  bool spans = false;  // As if it had windows, each rank has one stretch of the positions.
  // Shuffles within windows of this many blocks; 0 shuffles all rows uniformly.
  uint64_t window_blocks = 0;
  // If not 0, the pool's blocks are loaded ahead of its batches. Where no shuffle decides what is
  // loaded together, it is about this many bytes.
  uint64_t load_bytes = 0;
};

// The part of a pass that was delivered before a resume: so many steps of this deal on each rank.
struct Taken {
  Deal deal;
  std::vector<uint64_t> steps;  // By rank, or one for all.

  uint64_t steps_of(uint64_t rank) const { return steps[steps.size() == 1 ? 0 : rank]; }
  uint64_t rows() const;
};

// One rank's batches in one trip through a pool's rows. Immutable.
//
// A pass is a sequence of pieces of windows, the same on every rank, and a deal of its positions.
// A resume under another deal removes the positions that were delivered and deals the rest.
class Pass {
 public:
  // `deal.rows` is what is left after `history`. Without a sampler, each row has one position.
  Pass(const Layout& layout, const Mixing& mixing, uint64_t key, const std::vector<Taken>& history,
       const Deal& deal, uint64_t rank, SamplerPtr sampler, uint64_t drawn);

  std::vector<Range> rows(uint64_t step) const;

  // A random key for each of those `count` rows, from its place in the pass before any resume.
  std::vector<uint64_t> draws(uint64_t step, uint64_t count) const;

  // The groups of rows whose blocks are loaded together: a step needs these consecutive numbers.
  Range loads(uint64_t step) const;
  std::vector<Range> rows_of_load(uint64_t load) const;

  // The size of the tables that it built.
  uint64_t table_entries() const;

 private:
  // Whether each rank has one stretch of the positions, rather than taking turns.
  bool in_spans() const { return mixing_.spans || mixing_.window_blocks > 0; }
  Range positions(uint64_t step) const;

  Mixing mixing_;
  uint64_t key_;
  SamplerPtr sampler_;
  Deal deal_;
  uint64_t rank_;
  uint64_t steps_per_load_;
  Piece repeated_{};           // What this rank gives in a last step that has no position for it.
  std::vector<Piece> pieces_;  // In spans, only this rank's.
  std::vector<uint64_t> bounds_;  // Their first positions in the deal, and then the end.
};

}  // namespace batchmill
