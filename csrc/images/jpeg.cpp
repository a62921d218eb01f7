#ifdef BATCHMILL_JPEG

#include <algorithm>
#include <cstdio>

#include "images/decoder.h"
#include "images/orientation.h"

// After <cstdio>, and in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace batchmill::images {
namespace {

// Each scan costs a pass over the image, however few bytes it has. Real files have about ten.
constexpr int kMostScans = 256;

[[noreturn]] void fail(j_common_ptr jpeg) {
  Escape& escape = *static_cast<Escape*>(jpeg->client_data);
  static_assert(sizeof(escape.cause) >= JMSG_LENGTH_MAX);
  jpeg->err->format_message(jpeg, escape.cause.data());
  std::longjmp(escape.to, 1);
}

// libjpeg only warns where it makes pixels up. These other warnings cost no pixel.
void take_note(j_common_ptr jpeg, int level) {
  constexpr std::array kHarmless{JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM,
                                 JWRN_NOT_SEQUENTIAL};
  if (level < 0 && std::ranges::count(kHarmless, jpeg->err->msg_code) == 0) fail(jpeg);
}

void count_scans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number <= kMostScans) return;
  Escape& escape = *static_cast<Escape*>(jpeg->client_data);
  std::snprintf(escape.cause.data(), escape.cause.size(), "it has over %d scans", kMostScans);
  std::longjmp(escape.to, 1);
}

// The inks are stored inverted, as Adobe's programs write them.
void cmyk_to_rgb(uint8_t* row, size_t count) {
  for (size_t x = 0; x < count; ++x) {
    const uint8_t white = row[(4 * x) + 3];
    for (size_t i = 0; i < 3; ++i) row[(3 * x) + i] = multiply(row[(4 * x) + i], white);
  }
}

class Jpeg final : public Decoder {
 public:
  explicit Jpeg(Bytes image) : image_(image) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = &escape_;
    errors_.error_exit = fail;
    errors_.emit_message = take_note;
    progress_.progress_monitor = count_scans;
  }
  ~Jpeg() override { jpeg_destroy_decompress(&jpeg_); }

  void read_header(const DecodeOptions& options) {
    guard([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, image_.data(), image_.size());
      if (options.exif) jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&jpeg_, TRUE);
    });
    set_sides(jpeg_.image_height, jpeg_.image_width, options);
    if (jpeg_.data_precision != 8 || jpeg_.out_color_space == JCS_UNKNOWN) {
      throw Unsupported("the JPEG is not 8-bit grey, colour or CMYK. Convert it to PNG");
    }
    header_.type.channels = jpeg_.num_components == 1 ? 1 : 3;
    header_.most_reduction = 8;
    Orientation orientation;
    for (auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const Bytes data(marker->data, marker->data_length);
      if (as_text(data).starts_with("Exif")) orientation.add_exif(data);
      if (as_text(data).starts_with("http://ns.adobe.com/xap/1.0/"))
        orientation.set_xmp(as_text(data));
    }
    header_.orientation = orientation.value();
  }

  Picture read(Region wanted, int reduction, Buffer& memory) override {
    // Colour is interpolated from neighbours, which the edge of a crop would lack.
    constexpr JDIMENSION kMargin = 4;
    JDIMENSION left = wanted.first[kX] - std::min<JDIMENSION>(wanted.first[kX], kMargin);
    JDIMENSION width = 0;
    guard([&] {
      jpeg_.scale_denom = reduction;
      jpeg_start_decompress(&jpeg_);
      width = std::min(wanted.end[kX] + kMargin, jpeg_.output_width) - left;
      jpeg_crop_scanline(&jpeg_, &left, &width);
    });
    wanted.first[kX] = static_cast<int32_t>(left);
    wanted.end[kX] = static_cast<int32_t>(left + width);
    const bool is_cmyk = jpeg_.output_components == 4;
    // One more row takes those below the picture, if they must be read.
    const Region room{wanted.first, {wanted.end[kY] + 1, wanted.end[kX]}};
    const size_t stride = blank_picture(room, {is_cmyk ? 4 : header_.type.channels}, memory).stride;
    const Picture picture{memory.data(), stride, wanted, header_.type};
    uint8_t* spare = memory.data() + memory.size() - stride;

    const JDIMENSION top = wanted.first[kY];
    const JDIMENSION bottom = wanted.end[kY];
    guard([&] {
      if (top > 0) jpeg_skip_scanlines(&jpeg_, top);
      while (jpeg_.output_scanline < bottom) {
        std::array<JSAMPROW, 16> rows{};
        const auto count = std::min<JDIMENSION>(rows.size(), bottom - jpeg_.output_scanline);
        for (JDIMENSION i = 0; i < count; ++i) {
          rows[i] = memory.data() + ((jpeg_.output_scanline - top + i) * picture.stride);
        }
        const JDIMENSION done = jpeg_read_scanlines(&jpeg_, rows.data(), count);
        for (JDIMENSION i = 0; is_cmyk && i < done; ++i) cmyk_to_rgb(rows[i], width);
      }
      // Without its end marker last, the file is either cut or followed by other data.
      if (bottom < jpeg_.output_height && as_text(image_).ends_with("\xff\xd9")) return;
      while (jpeg_.output_scanline < jpeg_.output_height) jpeg_read_scanlines(&jpeg_, &spare, 1);
      jpeg_finish_decompress(&jpeg_);
    });
    return picture;
  }

 private:
  template <typename Calls>
  void guard(const Calls& calls) {
    try {
      escape_.guard("JPEG", calls);
    } catch (const CorruptData&) {
      if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
      if (errors_.msg_code == JWRN_JPEG_EOF) throw CorruptData("the JPEG is cut short");
      if (errors_.msg_code != JERR_BAD_PRECISION && errors_.msg_code != JERR_SOF_UNSUPPORTED) throw;
      throw Unsupported(message("libjpeg-turbo cannot decode this JPEG: ", escape_.cause.data()));
    }
  }

  Bytes image_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  Escape escape_{};
};

}  // namespace

DecoderPtr open_jpeg(Bytes image, const DecodeOptions& options) {
  auto jpeg = std::make_unique<Jpeg>(image);
  jpeg->read_header(options);
  return jpeg;
}

}  // namespace batchmill::images

#endif
