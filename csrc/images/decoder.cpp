#include "images/decoder.h"

#include "codec/byte_reader.h"

namespace batchmill::images {
namespace {

using namespace std::string_view_literals;

class Pixels final : public Decoder {
 public:
  Pixels(const Picture& whole, int orientation, Buffer owner)
      : whole_(whole), owner_(std::move(owner)) {
    header_ = {whole.region.end, whole.type, orientation};
  }

  Picture read(Region /*wanted*/, int /*reduction*/, Buffer& /*memory*/) override { return whole_; }

 private:
  Picture whole_;
  Buffer owner_;
};

struct Signature {
  std::string_view format;
  size_t offset;
  std::string_view mark;
};

constexpr size_t kFormatsRead = 3;
constexpr std::array<Signature, 11> kSignatures{{{"JPEG", 0, "\xff\xd8\xff"},
                                                 {"PNG", 0, "\x89PNG\r\n\x1a\n"},
                                                 {"WebP", 8, "WEBP"},
                                                 {"GIF", 0, "GIF8"},
                                                 {"TIFF", 0, "II*\0"sv},
                                                 {"TIFF", 0, "MM\0*"sv},
                                                 {"BMP", 0, "BM"},
                                                 {"PGM", 0, "P5\n"},
                                                 {"PPM", 0, "P6\n"},
                                                 {"AVIF", 4, "ftypavif"},
                                                 {"HEIC", 4, "ftypheic"}}};

}  // namespace

void Decoder::set_sides(uint64_t height, uint64_t width, const DecodeOptions& options) {
  if (height == 0 || width == 0) throw CorruptData("the image has no pixels");
  if (height > options.max_pixels / width) {
    throw CorruptData(message("the image claims a height of ", height, " and a width of ", width,
                              ", which is more than max_pixels=", options.max_pixels));
  }
  header_.sides = {static_cast<int32_t>(height), static_cast<int32_t>(width)};
}

std::string_view format_of(Bytes image) {
  for (size_t i = 0; i < kSignatures.size(); ++i) {
    const auto& [format, offset, mark] = kSignatures[i];
    if (image.size() < offset || !as_text(image).substr(offset).starts_with(mark)) continue;
    if (i < kFormatsRead) return format;
    throw Unsupported(message("the image is ", format,
                              ", and only JPEG, PNG and WebP are decoded. ",
                              "Convert it, or decode its bytes in a map()"));
  }
  if (image.empty()) throw CorruptData("there is no image: it has no bytes");
  throw CorruptData("it is no JPEG, PNG or WebP image: it starts with " +
                    quote(as_text(image).substr(0, 16)));
}

DecoderPtr open_image(Bytes image, [[maybe_unused]] const DecodeOptions& options) {
  const std::string_view format = format_of(image);
#ifdef BATCHMILL_JPEG
  if (format == "JPEG") return open_jpeg(image, options);
#endif
#ifdef BATCHMILL_PNG
  if (format == "PNG") return open_png(image, options);
#endif
#ifdef BATCHMILL_WEBP
  if (format == "WebP") return open_webp(image, options);
#endif
  throw Unsupported(message("batchmill was built without a library for ", format, ". Install its ",
                            "headers and build again, or set BATCHMILL_IMAGES=pillow"));
}

DecoderPtr open_pixels(const Picture& whole, int orientation, Buffer owner) {
  return std::make_unique<Pixels>(whole, orientation, std::move(owner));
}

int orientation_in(Bytes exif) {
  constexpr uint64_t kOrientationTag = 0x112;
  constexpr uint64_t kLongType = 4;
  if (as_text(exif).starts_with("Exif\0\0"sv)) exif = exif.subspan(6);
  const auto number = [&](uint64_t offset, size_t size) {
    ByteReader reader(exif);
    reader.skip(offset);
    return as_text(exif).starts_with("MM") ? reader.big_endian(size) : reader.little_endian(size);
  };
  try {
    const uint64_t table = number(4, 4);
    for (uint64_t left = number(table, 2), entry = table + 2; left > 0; --left, entry += 12) {
      if (number(entry, 2) != kOrientationTag) continue;
      const uint64_t value = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
      return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
    }
  } catch (const CorruptData&) {
    return 1;
  }
  return 1;
}

}  // namespace batchmill::images
