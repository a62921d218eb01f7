#pragma once

#include "images/effect_kernels.h"
#include "images/kernels.h"

namespace batchmill::images {

// An image of four bytes a pixel, on which the moves that are not separable work in turn. Grey is
// in all three colours. Used by one thread, for image after image.
class Canvas {
 public:
  explicit Canvas(const EffectKernels& effects = effect_kernels(),
                  const Kernels& blends = kernels())
      : effects_(&effects), blends_(&blends) {}

  // Room for the next image. The present one stays valid until `take_next`.
  uint8_t* next(Sides sides);
  // That image has 1, 3 or 4 channels.
  void take_next(size_t channels);
  void apply(const Move& move);
  Picture picture();

 private:
  using Table = std::array<std::array<uint8_t, 256>, 3>;

  Pixels pixels();
  template <typename Change>
  void look_up(const Change& change);
  void level(Move::Kind kind);
  void sharpen(float factor);
  void blur(const Move& move);
  void warp(const Move& move);
  void erase(const Move& move);

  const EffectKernels* effects_;
  const Kernels* blends_;
  Buffer present_;
  Buffer next_;
  Buffer aside_;
  Sides sides_{};
  Sides next_sides_{};
  size_t channels_ = 3;
  std::optional<Table> pending_;  // Neighbouring moves that map each value are made as one.
};

// A warp by nearest neighbours, of pixels of any type. Those outside are zeros.
void warp_mask(const Picture& from, const Move& move, uint8_t* to);

}  // namespace batchmill::images
