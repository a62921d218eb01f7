#ifdef BATCHMILL_WEBP

#include <webp/decode.h>

#include <algorithm>

#include "images/decoder.h"
#include "images/orientation.h"

namespace batchmill::images {
namespace {

constexpr size_t kChunkHeader = 8;
constexpr size_t kFirstChunk = 12;

void check(VP8StatusCode status) {
  if (status == VP8_STATUS_OK) return;
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  throw CorruptData(status == VP8_STATUS_NOT_ENOUGH_DATA ? "the WebP is cut short"
                                                         : "the WebP is damaged");
}

int orientation_of(Bytes image) {
  Orientation orientation;
  for (uint64_t at = kFirstChunk; at + kChunkHeader <= image.size();) {
    const uint64_t size = load<uint32_t>(&image[at + 4]);
    if (!inside(at + kChunkHeader, size, image.size())) break;
    const std::string_view type = as_text(image.subspan(at, 4));
    const Bytes data = image.subspan(at + kChunkHeader, size);
    if (type == "EXIF") orientation.add_exif(data);
    if (type == "XMP ") orientation.set_xmp(as_text(data));
    at += kChunkHeader + size + (size % 2);
  }
  return orientation.value();
}

class WebP final : public Decoder {
 public:
  WebP(Bytes image, const DecodeOptions& options) : image_(image) {
    if (WebPInitDecoderConfig(&config_) == 0) throw Unsupported("libwebp is of another version");
    if (load<uint32_t>(&image[4]) > image.size() - kChunkHeader) check(VP8_STATUS_NOT_ENOUGH_DATA);
    check(WebPGetFeatures(image.data(), image.size(), &config_.input));
    if (config_.input.has_animation != 0) {
      throw Unsupported("the WebP is an animation. Store its frames as images of their own");
    }
    set_sides(config_.input.height, config_.input.width, options);
    header_.type.channels = config_.input.has_alpha != 0 ? 4 : 3;
    if (options.exif) header_.orientation = orientation_of(image);
  }

  Picture read(Region wanted, int /*reduction*/, Buffer& memory) override {
    // Colour is interpolated from neighbours, and is stored for pairs of pixels.
    constexpr int32_t kMargin = 2;
    for (const Axis axis : kAxes) {
      wanted.first[axis] = std::max(wanted.first[axis] - kMargin, 0) & ~1;
      wanted.end[axis] = std::min(wanted.end[axis] + kMargin, header_.sides[axis]);
    }
    const Picture picture = blank_picture(wanted, header_.type, memory);
    config_.options.use_cropping = 1;
    config_.options.crop_top = wanted.first[kY];
    config_.options.crop_left = wanted.first[kX];
    config_.options.crop_height = wanted.length(kY);
    config_.options.crop_width = wanted.length(kX);
    config_.output.colorspace = header_.type.channels == 4 ? MODE_RGBA : MODE_RGB;
    config_.output.is_external_memory = 1;
    config_.output.u.RGBA = {memory.data(), static_cast<int>(picture.stride), memory.size()};
    check(WebPDecode(image_.data(), image_.size(), &config_));
    return picture;
  }

 private:
  Bytes image_;
  WebPDecoderConfig config_{};
};

}  // namespace

DecoderPtr open_webp(Bytes image, const DecodeOptions& options) {
  return std::make_unique<WebP>(image, options);
}

}  // namespace batchmill::images

#endif
