#ifdef BATCHMILL_PNG

#include <png.h>

#include <algorithm>
#include <cstdio>

#include "base/rows.h"
#include "codec/byte_reader.h"
#include "codec/decompress.h"
#include "images/decoder.h"
#include "images/orientation.h"

namespace batchmill::images {
namespace {

constexpr size_t kSignatureSize = 8;

[[noreturn]] void fail(png_structp png, const char* cause) {
  Escape& escape = *static_cast<Escape*>(png_get_error_ptr(png));
  std::snprintf(escape.cause.data(), escape.cause.size(), "%s", cause);
  std::longjmp(escape.to, 1);
}

void ignore(png_structp /*png*/, const char* /*warning*/) {}

void supply(png_structp png, uint8_t* to, size_t size) {
  Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
  if (size > rest.size()) png_error(png, "a chunk runs past its end");
  std::ranges::copy(take_first(rest, size), to);
}

// Walks the chunks up to the last one, and checks the CRCs of those that make the pixels: libpng
// would see only the chunks down to the last row wanted. Gives the orientation, if it is `wanted`.
int check_chunks(Bytes image, bool wanted) {
  constexpr size_t kMargins = 12;
  Orientation orientation;
  for (Bytes rest = image.subspan(kSignatureSize);;) {
    const uint64_t size = rest.size() < kMargins ? 0 : ByteReader(rest).big_endian(4);
    if (size + kMargins > rest.size()) {
      throw CorruptData("the PNG is cut short, or the length of a chunk is damaged");
    }
    const Bytes chunk = take_first(rest, size + kMargins);
    const std::string_view type = as_text(chunk.subspan(4, 4));
    if (type == "IEND") return orientation.value();
    if ((type == "IDAT" || type == "IHDR" || type == "PLTE" || type == "tRNS") &&
        zip_crc32(chunk.subspan(4, 4 + size)) != ByteReader(chunk.last(4)).big_endian(4)) {
      throw CorruptData(
          message("the PNG is damaged: the CRC of a chunk ", type, " does not match"));
    }
    if (!wanted) continue;
    if (type == "eXIf") orientation.add_exif(chunk.subspan(8, size));
    if (type == "tEXt" || type == "zTXt" || type == "iTXt")
      orientation.add_png_text(type, chunk.subspan(8, size));
  }
}

class Png final : public Decoder {
 public:
  explicit Png(Bytes image) : rest_(image) {}
  ~Png() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  void read_header(const DecodeOptions& options) {
    header_.orientation = check_chunks(rest_, options.exif);
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &escape_, fail, ignore);
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    escape_.guard("PNG", [&] {
      png_set_read_fn(png_, &rest_, supply);
      png_set_crc_action(png_, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Texts and colour profiles change no pixel, and could inflate to any size.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
    set_sides(png_get_image_height(png_, info_), png_get_image_width(png_, info_), options);
    escape_.guard("PNG", [&] {
      const bool is_wide = png_get_bit_depth(png_, info_) == 16 &&
                           (png_get_color_type(png_, info_) & PNG_COLOR_MASK_COLOR) == 0;
      if (options.keeps_wide && is_wide) png_set_strip_alpha(png_);
      if (options.as_stored || (options.keeps_wide && is_wide)) {
        png_set_packing(png_);
        png_set_swap(png_);
      } else {
        png_set_expand(png_);
        png_set_strip_16(png_);
      }
      passes_ = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    header_.type = {png_get_channels(png_, info_), png_get_bit_depth(png_, info_) / size_t{8}};
  }

  Picture read(Region wanted, int /*reduction*/, Buffer& memory) override {
    wanted.first[kX] = 0;
    wanted.end[kX] = header_.sides[kX];
    const Picture picture = blank_picture(wanted, header_.type, memory);
    const int32_t height = header_.sides[kY];
    // Damage shows in the checksum at the end of a chunk, so the rows below are not skipped.
    escape_.guard("PNG", [&] {
      for (int pass = 0; pass < passes_; ++pass) {
        for (int32_t y = 0; y < height; ++y) {
          const bool is_kept = y >= wanted.first[kY] && y < wanted.end[kY];
          const size_t offset = (y - wanted.first[kY]) * picture.stride;
          png_read_row(png_, is_kept ? memory.data() + offset : nullptr, nullptr);
        }
      }
      png_read_end(png_, nullptr);
    });
    return picture;
  }

 private:
  Bytes rest_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  int passes_ = 1;
  Escape escape_{};
};

}  // namespace

DecoderPtr open_png(Bytes image, const DecodeOptions& options) {
  auto png = std::make_unique<Png>(image);
  png->read_header(options);
  return png;
}

}  // namespace batchmill::images

#endif
