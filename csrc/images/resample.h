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

  size_t channels() const { return channels_; }
  size_t pixel_bytes() const { return channels_ * size_of(scalar_); }

  // Writes row `y` of an image that starts at `to`, and no other byte.
  void write(std::span<const uint32_t> pixels, size_t y, size_t height, const Kernels& with,
             uint8_t* to) const;

 private:
  template <typename Value>
  void look_up(std::span<const uint32_t> pixels, size_t channel, size_t step, uint8_t* to) const;

  size_t channels_;
  bool planar_;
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
  Region plan(const Stage& stage, int reduction);

  // The picture has the format's channels, of one byte each.
  void run(Picture picture, const Format& format, uint8_t* to);

 private:
  Region region() const;

  const Kernels* kernels_;
  std::array<Taps, 2> taps_;
  uint32_t fill_ = 0;
  Buffer blended_;
  Buffer premultiplied_;
  std::vector<uint32_t> pixels_;
};

// Copies the picked pixels, of any type. Those outside are zeros.
void pick(const Picture& picture, const std::array<Picks, 2>& picks, uint8_t* to);

}  // namespace batchmill::images
