#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace batchmill::images {

// Gathers an image's metadata, to find its orientation where Pillow does: in the EXIF data, and if
// that has none, in the XMP.
class Orientation {
 public:
  // With or without its "Exif" mark. Several pieces are joined.
  void add_exif(Bytes exif);
  void set_xmp(std::string_view xmp);
  // The data of a PNG's tEXt, zTXt or iTXt chunk.
  void add_png_text(std::string_view type, Bytes data);

  // As EXIF numbers them. What cannot be understood is upright.
  int value() const;

 private:
  std::string exif_;
  std::string raw_profile_;  // EXIF data as ImageMagick keeps it in a PNG.
  int in_xmp_ = 1;
};

}  // namespace batchmill::images
