#pragma once

#include <vector>

#include "images/geometry.h"

namespace batchmill::images {

// The weights of one place of the result add up to 1 << kWeightBits.
inline constexpr int kWeightBits = 14;
// Kernels take weights and places in groups of these sizes, so the tables are filled up to them.
inline constexpr size_t kWeightGroup = 4;
inline constexpr size_t kPlaceGroup = 8;

// Which places along an axis of the input are blended into each place of the result: a triangle
// or a cubic that widens as the image shrinks, as Pillow's filters do.
struct Taps {
  // The input has been scaled down by `reduction` since the line was planned.
  void plan(const Stage::Line& line, Filter filter, int reduction, bool keeps_exact = false);

  size_t places = 0;
  size_t width = 0;  // Weights for each place.
  bool blends = false;
  int32_t low = 0;  // All that is read lies in [low, high), which is not empty.
  int32_t high = 0;
  std::vector<int32_t> firsts;  // Counted from `low`.
  std::vector<int32_t> counts;  // 0 where the result is padding.
  std::vector<int16_t> weights;
  std::vector<float> exact;     // The same before they were rounded, if that was asked for.
  std::vector<int32_t> padded;  // Those places.
};

}  // namespace batchmill::images
