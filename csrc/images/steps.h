// The steps of batchmill.images, whose arguments Python has checked, and the moves that they draw.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "images/picture.h"

namespace batchmill::images {

// What lies outside an image, as numpy.pad has it.
enum class Padding : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

struct Step {
  enum class Kind : uint8_t { kResize, kCenterCrop, kRandomCrop, kRandomResizedCrop, kFlip };

  Kind kind = Kind::kResize;
  Sides size{};

  // A resize that keeps the aspect has no size, and one or both of these.
  int32_t shorter = 0;
  int32_t max_size = 0;

  Sides pad_before{};
  Sides pad_after{};
  bool pad_if_needed = false;
  Padding padding = Padding::kConstant;
  uint32_t fill = 0;  // A byte for each channel.

  std::array<double, 2> scale{};
  std::array<double, 2> ratio{};

  Axis axis = kX;
  double chance = 0;
};

// One thing that is done to one image.
struct Move {
  enum class Kind : uint8_t { kCrop, kResize, kFlip };

  Kind kind;
  Sides sides{};  // Afterwards.
  Sides first{};  // Of a crop, which pads where it sticks out.
  Padding padding = Padding::kConstant;
  uint32_t fill = 0;
  Axis axis = kX;  // Of a flip.
};

// Appends the moves for an image of these sides. `key` is all the randomness. Throws SchemaMismatch
// if the image is too small for a crop, or would grow past `max_pixels`.
void draw_moves(std::span<const Step> steps, Sides sides, uint64_t key, uint64_t max_pixels,
                std::vector<Move>& moves);

// What they make of such an image, which is not random. It may be known without the image.
std::optional<Sides> sides_after(std::span<const Step> steps, std::optional<Sides> sides);

// "height 375 and width 500"
std::string describe(Sides sides);

}  // namespace batchmill::images
