#include "images/taps.h"

#include <algorithm>
#include <cmath>

namespace batchmill::images {
namespace {

constexpr int32_t kOne = 1 << kWeightBits;

double triangle(double distance) { return std::max(1 - distance, 1e-9); }

// Catmull and Rom's.
double cubic(double distance) {
  if (distance < 1) return (((1.5 * distance) - 2.5) * distance * distance) + 1;
  return distance < 2 ? (((((-0.5 * distance) + 2.5) * distance) - 4) * distance) + 2 : 0;
}

// Each weight is a difference of rounded sums, so that together they make exactly one.
template <double (*kShape)(double)>
void weigh(double start, double step, std::span<int16_t> weights, float* exact) {
  const auto share = [&](size_t i) {
    return kShape(std::abs(start + (step * static_cast<double>(i))));
  };
  double total = 0;
  for (size_t i = 0; i < weights.size(); ++i) total += share(i);
  const double unit = kOne / total;
  for (size_t i = 0; exact != nullptr && i < weights.size(); ++i)
    exact[i] = static_cast<float>(share(i) / total);
  double sum = kOne + 0.5;  // Never below 0, where a cast would round up.
  int32_t given = kOne;
  for (size_t i = 0; i < weights.size(); ++i) {
    sum += share(i) * unit;
    weights[i] = static_cast<int16_t>(static_cast<int32_t>(sum) - given);
    given += weights[i];
  }
}

}  // namespace

void Taps::plan(const Stage::Line& line, Filter filter, int reduction, bool keeps_exact) {
  places = line.picks.size();
  blends = line.length != line.resized || reduction > 1;
  const size_t rounded_up = ceil_div(places, kPlaceGroup) * kPlaceGroup;
  firsts.assign(rounded_up, 0);
  counts.assign(rounded_up, 0);
  padded.clear();

  const double scale = static_cast<double>(line.length) / line.resized / reduction;
  const double stretch = std::max(scale, 1.0);
  const double reach = stretch * (filter == Filter::kBicubic ? 2 : 1);
  const double origin = static_cast<double>(line.first) / reduction;
  const auto centre_of = [&](int32_t pick) { return origin + ((pick + 0.5) * scale); };
  const int32_t begin = line.first / reduction;
  const auto end = static_cast<int32_t>(ceil_div(line.first + line.length, reduction));
  low = end - 1;
  high = 0;
  int32_t most = 1;
  for (size_t i = 0; i < places; ++i) {
    const int32_t pick = line.picks[i];
    if (pick == kOutside) {
      padded.push_back(static_cast<int32_t>(i));
      continue;
    }
    int32_t first = line.first + pick;
    int32_t last = first + 1;
    if (blends) {
      const double shifted = centre_of(pick) + 0.5;  // Pillow rounds by adding this and cutting.
      first = std::max(static_cast<int32_t>(shifted - reach), begin);
      last = static_cast<int32_t>(std::min<double>(shifted + reach, end));
    }
    firsts[i] = first;
    counts[i] = last - first;
    low = std::min(low, first);
    high = std::max(high, last);
    most = std::max(most, counts[i]);
  }
  high = std::max(high, low + 1);

  width = ceil_div(most, kWeightGroup) * kWeightGroup;
  weights.assign(rounded_up * width, 0);
  exact.assign(keeps_exact ? weights.size() : 0, 1);
  for (size_t i = 0; i < places; ++i) {
    if (counts[i] == 0) continue;
    if (counts[i] == 1) {
      weights[i * width] = kOne;
    } else {
      (filter == Filter::kBicubic
           ? weigh<cubic>
           : weigh<triangle>)((firsts[i] + 0.5 - centre_of(line.picks[i])) / stretch, 1 / stretch,
                              std::span(weights).subspan(i * width, counts[i]),
                              keeps_exact ? &exact[i * width] : nullptr);
    }
    firsts[i] -= low;
  }
}

}  // namespace batchmill::images
