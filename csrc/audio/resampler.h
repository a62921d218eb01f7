#pragma once

#include <span>
#include <vector>

#include "base/rows.h"

namespace batchmill::audio {

// Changes the rate of one channel through a sinc in a Kaiser window. It keeps 90% of the lower
// Nyquist frequency, and all above that frequency is down by 85 dB. Each sample depends only on its
// own place, so a part equals that part of the whole. Immutable.
class Resampler {
 public:
  using Dot = void (*)(const float* weights, size_t taps, const float* from, size_t stride,
                       float* sums);

  // Throws Unsupported if the rates have so little in common that it would be huge.
  Resampler(uint32_t from_rate, uint32_t to_rate);
  // One that this thread has made lately, or a new one. It lives until the thread's next call.
  static const Resampler& between(uint32_t from_rate, uint32_t to_rate);

  // Where the input that these samples need begins, perhaps before the clip, and how much it is.
  std::pair<int64_t, uint64_t> needs(Range samples) const;
  // `input` is that. The samples are written `step` apart.
  void run(const float* input, Range samples, float* to, size_t step, Dot dot = best_dot()) const;

  // Each multiplies the same weights with four runs of input, `stride` apart. `taps` is a multiple
  // of 16. They may differ in the last bits.
  static void plain_dot(const float* weights, size_t taps, const float* from, size_t stride,
                        float* sums);
  static Dot best_dot();

 private:
  uint64_t first_of(uint64_t sample) const { return sample * inputs_ / phases_; }

  // So many samples of the input make so many of the output, after which the weights repeat.
  uint64_t inputs_;
  uint64_t phases_;
  size_t taps_;
  std::vector<float> weights_;  // By phase.
};

}  // namespace batchmill::audio
