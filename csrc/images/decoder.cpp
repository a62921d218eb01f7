#include "images/decoder.h"

namespace batchmill::images {
namespace {

class PlainPixels final : public Decoder {
 public:
  PlainPixels(const Picture& whole, int orientation, Buffer owner)
      : whole_(whole), owner_(std::move(owner)) {
    header_ = {whole.region.end, whole.type, orientation};
  }

  Picture read(Region /*wanted*/, int /*reduction*/, Buffer& /*memory*/) override { return whole_; }

 private:
  Picture whole_;
  Buffer owner_;
};

}  // namespace

void Decoder::set_sides(uint64_t height, uint64_t width, const DecodeOptions& options) {
  if (height == 0 || width == 0) throw CorruptData("the image has no pixels");
  if (height > options.max_pixels / width) {
    throw CorruptData(message("the image claims a height of ", height, " and a width of ", width,
                              ", which is more than max_pixels=", options.max_pixels));
  }
  header_.sides = {static_cast<int32_t>(height), static_cast<int32_t>(width)};
}

DecoderPtr open_image(Bytes image, [[maybe_unused]] const DecodeOptions& options) {
  const std::string_view text = as_text(image);
  if (text.empty()) throw CorruptData("there is no image: it has no bytes");
#ifdef BATCHMILL_JPEG
  if (text.starts_with("\xff\xd8\xff")) return open_jpeg(image, options);
#endif
#ifdef BATCHMILL_PNG
  if (text.starts_with("\x89PNG\r\n\x1a\n")) return open_png(image, options);
#endif
#ifdef BATCHMILL_WEBP
  if (text.size() > 8 && text.substr(8).starts_with("WEBP")) return open_webp(image, options);
#endif
  return nullptr;
}

DecoderPtr open_pixels(const Picture& whole, int orientation, Buffer owner) {
  return std::make_unique<PlainPixels>(whole, orientation, std::move(owner));
}

}  // namespace batchmill::images
