#pragma once

#include <span>
#include <vector>

#include "columns/scalar.h"
#include "images/kernels.h"

namespace batchmill::images {

// How pixels lie in a batch: by channel or by pixel, and as they are or normalised. Immutable.
class Format {
 public:
  Format(size_t channels, bool planar) : channels_(channels), planar_(planar) {}
  // (value / 255 - mean) / deviation, with one of each for every channel.
  Format(std::span<const double> means, std::span<const double> deviations, Scalar scalar,
         bool planar);

  // One channel of 16 bits, as it is or normalised.
  static Format wide(double mean, double deviation, Scalar scalar);

  size_t channels() const { return channels_; }
  bool is_wide() const { return is_wide_; }
  // Writes row `y` of such an image, from values that it may change.
  void write_wide(std::span<float> values, size_t y, uint8_t* to) const;
  // Of an image that is written already.
  void erase(const Move& move, uint8_t* to) const;

  // Writes row `y` of an image that starts at `to`, and no other byte.
  void write(std::span<const uint32_t> pixels, size_t y, size_t height, const Kernels& with,
             uint8_t* to) const;

 private:
  template <typename Value>
  void look_up(std::span<const uint32_t> pixels, size_t channel, size_t step, uint8_t* to) const;

  size_t channels_;
  bool planar_;
  bool is_wide_ = false;
  Scalar scalar_ = Scalar::kUInt8;
  std::array<float, 4> scales_{};
  std::array<float, 4> offsets_{};
  std::vector<uint8_t> table_;  // What each value of each channel becomes.
};

// Carries out one stage in one pass, a row at a time. Used by one thread, for image after image.
class Resampler {
 public:
  explicit Resampler(const Kernels& with = kernels()) : kernels_(&with) {}

  // Gives the region that `run` will read, of an input that is scaled down by `reduction`.
  Region plan(const Stage& stage, int reduction, bool is_wide = false);

  // The picture has channels of one byte, at least those of the image.
  void run(Picture picture, bool has_alpha, const Format& format, uint8_t* to);
  // For one channel of two bytes.
  void run_wide(const Picture& picture, const Format& format, uint8_t* to) const;

 private:
  Region region() const;
  void blend_columns_first(const Picture& picture);

  const Kernels* kernels_;
  std::array<Taps, 2> taps_;
  uint32_t fill_ = 0;
  // A cubic overshoots, so the order of the passes shows where values are clamped. It is Pillow's.
  bool columns_first_ = false;
  Buffer blended_;
  Buffer premultiplied_;
  std::vector<uint32_t> pixels_;
};

// Copies the picked pixels, of any type. Those outside are zeros.
void pick(const Picture& picture, const std::array<Picks, 2>& picks, uint8_t* to);

}  // namespace batchmill::images
