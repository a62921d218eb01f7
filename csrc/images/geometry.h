// What the moves that treat the axes apart do to pixels and to masks, and what any does to boxes.
#pragma once

#include <span>
#include <vector>

#include "images/steps.h"

namespace batchmill::images {

// For each place along an axis of the result, the place that it is taken from.
using Picks = std::vector<int32_t>;
inline constexpr int32_t kOutside = -1;

// Moves that one pass over the pixels can make: a stretch of the input is resized, and the result
// is picked from that.
struct Stage {
  struct Line {
    int32_t first = 0;
    int32_t length = 0;
    int32_t resized = 0;
    Picks picks;
  };

  std::array<Line, 2> lines;
  uint32_t fill = 0;
  Filter filter = Filter::kBilinear;

  Sides sides() const;
};

// Fuses the moves into as few stages as give the same pixels: one, unless a resize follows another
// or a padding. The vector's memory is used again.
void fuse(Sides sides, std::span<const Move> moves, std::vector<Stage>& stages);

// The same moves with the nearest neighbour in place of a blend, as Pillow finds it.
std::array<Picks, 2> nearest_picks(Sides sides, std::span<const Move> moves);

// Along each axis, where it begins and ends.
using Box = std::array<Bounds, 2>;

// The smallest that holds what is left of it.
Box moved(Box box, Sides sides, std::span<const Move> moves);

}  // namespace batchmill::images
