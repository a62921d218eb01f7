#include "images/picture.h"

#include <algorithm>

namespace batchmill::images {
namespace {

template <size_t kFrom, size_t kTo>
void convert_row(const uint8_t* __restrict from, uint8_t* __restrict to, size_t count) {
  constexpr bool kGrey = kFrom < 3;
  for (; count > 0; --count, from += kFrom, to += kTo) {
    if constexpr (kTo == 1 && !kGrey) {  // The luma of ITU-R 601.
      to[0] = ((from[0] * 19595U) + (from[1] * 38470U) + (from[2] * 7471U) + 0x8000) >> 16;
    } else {
      for (size_t i = 0; i < std::min<size_t>(kTo, 3); ++i) to[i] = from[kGrey ? 0 : i];
    }
    if constexpr (kTo == 4) to[3] = kFrom % 2 == 0 ? from[kFrom - 1] : 255;
  }
}

template <size_t kTo>
constexpr std::array kConverters{convert_row<1, kTo>, convert_row<2, kTo>, convert_row<3, kTo>,
                                 convert_row<4, kTo>};

template <typename Convert>
Picture by_row(const Picture& picture, Region region, PixelType type, Buffer& memory,
               const Convert& convert) {
  const Picture made = blank_picture(region, type, memory);
  for (int32_t y = 0; y < region.length(kY); ++y) {
    convert(picture.at(region.first[kY] + y, region.first[kX]), memory.data() + (y * made.stride),
            region.length(kX));
  }
  return made;
}

}  // namespace

Picture blank_picture(Region region, PixelType type, Buffer& memory) {
  const size_t stride = region.length(kX) * type.bytes();
  memory.truncate(0);
  return {memory.extend(stride * region.length(kY)), stride, region, type};
}

Picture with_channels(const Picture& picture, Region region, size_t channels, Buffer& memory) {
  const auto& converters = channels == 1   ? kConverters<1>
                           : channels == 3 ? kConverters<3>
                                           : kConverters<4>;
  return by_row(picture, region, {channels}, memory, converters.at(picture.type.channels - 1));
}

Picture widened(const Picture& picture, Region region, Buffer& memory) {
  return by_row(picture, region, {1, 2}, memory,
                [](const uint8_t* from, uint8_t* to, size_t count) {
                  std::copy_n(from, count, reinterpret_cast<uint16_t*>(to));
                });
}

Picture transposed(const Picture& picture, Region region, Buffer& memory) {
  constexpr int32_t kBand = 32;  // So many rows of the result stay in the cache.
  const Picture made = blank_picture(region.transposed(), picture.type, memory);
  const size_t bytes = picture.type.bytes();
  for (int32_t band = region.first[kX]; band < region.end[kX]; band += kBand) {
    for (int32_t y = region.first[kY]; y < region.end[kY]; ++y) {
      for (int32_t x = band; x < std::min(band + kBand, region.end[kX]); ++x) {
        std::copy_n(picture.at(y, x), bytes, memory.data() + (made.at(x, y) - made.data));
      }
    }
  }
  return made;
}

Picture premultiplied(const Picture& picture, Region region, Buffer& memory) {
  return by_row(picture, region, {4}, memory, [](const uint8_t* from, uint8_t* to, size_t count) {
    for (; count > 0; --count, from += 4, to += 4) {
      for (size_t i = 0; i < 3; ++i) to[i] = multiply(from[i], from[3]);
      to[3] = from[3];
    }
  });
}

uint32_t unmultiplied(uint32_t pixel) {
  const uint32_t alpha = pixel >> 24;
  if (alpha == 0 || alpha == 255) return pixel;
  uint32_t result = alpha << 24;
  for (const int shift : {0, 8, 16}) {
    result |= std::min(255U, 255 * ((pixel >> shift) & 255) / alpha) << shift;
  }
  return result;
}

}  // namespace batchmill::images
