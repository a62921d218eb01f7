// The steps of batchmill.images, whose arguments Python has checked, and the moves that they draw.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/rows.h"
#include "images/picture.h"

namespace batchmill::images {

// What lies outside an image, as numpy.pad has it.
enum class Border : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

enum class Filter : uint8_t { kNearest, kBilinear, kBicubic };

using Bounds = std::array<double, 2>;  // The least and the most.

struct ImageStep {
  enum class Kind : uint8_t {
    kResize,
    kCenterCrop,
    kRandomCrop,
    kRandomResizedCrop,
    kFlip,
    kPad,
    kAffine,
    kJitter,
    kGrey,
    kBlur,
    kSolarize,
    kRandAugment,
    kTrivialAugment,
    kErase,
    kGroup
  };

  Kind kind = Kind::kResize;
  double chance = 1;  // That it is applied at all.
  int32_t count = 0;  // The steps after a group that belong to it, or RandAugment's operations.
  Sides size{};       // Of the result, or of a blur's kernel.
  // A resize that keeps the aspect has no size, and one or both of these.
  int32_t shorter = 0;
  int32_t max_size = 0;
  Filter filter = Filter::kBilinear;
  Sides pad_before{};
  Sides pad_after{};
  bool pad_if_needed = false;
  Border border = Border::kConstant;
  uint32_t fill = 0;  // A byte for each channel.
  Axis axis = kX;

  // Crops and erasing: area and ratio. Affine: degrees, scale, and the shears of x and y. Jitter:
  // brightness, contrast, saturation and hue. Blur: sigma. Solarize: the threshold.
  std::array<Bounds, 4> bounds{};
  Bounds translation{};            // The most of x and y, as shares of the sides.
  std::optional<Bounds> centre{};  // x and y.
  bool expands = false;
  int32_t magnitude = 0;
  int32_t magnitudes = 2;
  // What is erased gets this in each channel, and noise of this deviation. They are in the units of
  // the result if the step `is_last`, and otherwise `fill` or any noise stands for them.
  std::array<float, 4> values{};
  std::array<float, 4> noise{};
  bool is_last = false;
};

// From a place in the result to one in the image: x = a x' + b y' + c, y = d x' + e y' + f.
using Warp = std::array<double, 6>;

// One thing that is done to one image.
struct Move {
  // The first three treat the axes apart.
  enum class Kind : uint8_t {
    kCrop,
    kResize,
    kFlip,
    kWarp,
    kBrightness,
    kContrast,
    kSaturation,
    kHue,
    kSharpness,
    kPosterize,
    kSolarize,
    kAutocontrast,
    kEqualize,
    kBlur,
    kErase
  };

  Kind kind;
  Sides sides{};  // Afterwards.
  Sides first{};  // Of a crop, which pads where it sticks out, or of what is erased.
  Border border = Border::kConstant;
  uint32_t fill = 0;
  Axis axis = kX;  // Of a flip.
  Filter filter = Filter::kBilinear;
  Warp warp{};
  double amount = 0;
  Sides size{};                     // Of a blur's kernel, or of what is erased.
  const ImageStep* step = nullptr;  // Of erasing, with the key of its noise.
  uint64_t key = 0;

  bool is_separable() const { return kind <= Kind::kFlip; }
};

// Appends the moves for an image of these sides. `key` is all the randomness. Throws SchemaMismatch
// if the image is too small for a crop, or would grow past `max_pixels`.
void draw_moves(std::span<const ImageStep> steps, Sides sides, uint64_t key, uint64_t max_pixels,
                std::vector<Move>& moves);

// What they make of such an image, unless that is random. It may be known without the image.
std::optional<Sides> sides_after(std::span<const ImageStep> steps, std::optional<Sides> sides);

// "height 375 and width 500"
std::string describe(Sides sides);

}  // namespace batchmill::images
