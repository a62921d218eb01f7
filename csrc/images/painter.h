#pragma once

#include <span>
#include <vector>

#include "images/decoder.h"
#include "images/effects.h"
#include "images/resample.h"

namespace batchmill::images {

// One of the results that are made of each image.
struct Variant {
  std::vector<ImageStep> steps;
  Format format;
  uint64_t salt = 0;  // Tells its draws from those of other variants and columns.
};

// What the four numbers of a box mean.
struct BoxFormat {
  enum class Kind : uint8_t { kCorners, kCornerAndSize, kCentreAndSize };

  Kind kind = Kind::kCorners;
  bool y_first = false;
  bool relative = false;  // As shares of the image's sides.
};

// The sides of an image once its orientation is applied.
Sides upright_sides(const Header& header);

// Makes the variants of image after image. Used by one thread; the variants must outlive it.
class Painter {
 public:
  // With `fast`, images are decoded at the smallest scale that is still larger than every result.
  Painter(std::span<const Variant> variants, uint64_t max_pixels, bool fast);

  // Draws each variant's moves for this image. The calls below then make those.
  void draw(const Header& header, uint64_t key);

  // Decodes what the variants need, once, and writes each to its place in `to`.
  void paint(Decoder& image, std::span<uint8_t* const> to);
  // The same for a mask, which must be as large as the image.
  void paint_mask(Decoder& mask, std::span<uint8_t* const> to);

  void move_box(size_t variant, std::span<float, 4> box, BoxFormat format) const;
  Sides sides(size_t variant) const;

  // Whether any does more than crop, resize and flip.
  static bool has_effects(std::span<const Variant> variants);

 private:
  struct Work {
    std::vector<Move> moves;
    std::vector<Stage> stages;  // Of the separable moves that come first.
    Resampler resampler;
  };

  int reduction() const;
  void paint_variant(Work& work, Picture picture, const Format& format, uint8_t* to);
  void paint_wide(Work& work, Picture picture, const Format& format, uint8_t* to);
  Picture read_upright(Decoder& decoder, Region wanted, int reduction);

  std::span<const Variant> variants_;
  uint64_t max_pixels_;
  bool fast_;
  Header header_;
  std::vector<Work> works_;
  Buffer decoded_;
  Buffer turned_;
  Buffer converted_;
  Buffer widened_;
  std::array<Buffer, 2> between_;
  Canvas canvas_;
};

}  // namespace batchmill::images
