#pragma once

#include <array>
#include <cstdint>

#include "memory/buffer.h"

namespace batchmill::images {

// Whatever comes in pairs has the vertical one first.
enum Axis : uint8_t { kY, kX };
inline constexpr std::array kAxes{kY, kX};
using Sides = std::array<int32_t, 2>;

struct Region {
  Sides first{};
  Sides end{};

  int32_t length(Axis axis) const { return end[axis] - first[axis]; }
  Region transposed() const { return {{first[kX], first[kY]}, {end[kX], end[kY]}}; }
};

// One channel is grey, two are grey and alpha, three are RGB and four RGBA.
struct PixelType {
  size_t channels = 1;
  size_t value_bytes = 1;

  size_t bytes() const { return channels * value_bytes; }
  bool operator==(const PixelType&) const = default;
};

// Some pixels of an image, which it does not own. They are followed by kSlack readable bytes.
struct Picture {
  const uint8_t* data = nullptr;
  size_t stride = 0;
  Region region;
  PixelType type;

  // Counted from the corner of the whole image.
  const uint8_t* at(int32_t y, int32_t x) const {
    return data + ((y - region.first[kY]) * stride) + ((x - region.first[kX]) * type.bytes());
  }
};

// Empties `memory` and makes room there for such a picture, whose rows have no gaps.
Picture blank_picture(Region region, PixelType type, Buffer& memory);

// These four write `region` of the picture to `memory`, which must not hold the picture itself.

// With 1, 3 or 4 channels of one byte, as Pillow's `convert` makes them.
Picture with_channels(const Picture& picture, Region region, size_t channels, Buffer& memory);
// One channel, from one byte to two with the same value.
Picture widened(const Picture& picture, Region region, Buffer& memory);

Picture transposed(const Picture& picture, Region region, Buffer& memory);
// Scales the colours of RGBA by their alpha, so that invisible pixels do not tint others in a
// blend.
Picture premultiplied(const Picture& picture, Region region, Buffer& memory);

// Undoes that, for one RGBA pixel.
uint32_t unmultiplied(uint32_t pixel);

// a * b / 255, rounded.
inline uint8_t multiply(uint32_t a, uint32_t b) {
  const uint32_t product = (a * b) + 128;
  return (product + (product >> 8)) >> 8;
}

}  // namespace batchmill::images
