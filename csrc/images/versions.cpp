#include <cstdio>

#include "images/decoder.h"

#ifdef BATCHMILL_JPEG
#include <jpeglib.h>
#endif
#ifdef BATCHMILL_PNG
#include <png.h>
#endif
#ifdef BATCHMILL_WEBP
#include <webp/decode.h>
#endif

namespace batchmill::images {

std::map<std::string_view, std::string> decoder_versions() {
  std::map<std::string_view, std::string> versions;
#ifdef BATCHMILL_JPEG
  constexpr int kJpeg = LIBJPEG_TURBO_VERSION_NUMBER;  // It has no function for that.
  versions["libjpeg-turbo"] =
      message(kJpeg / 1'000'000, ".", kJpeg / 1000 % 1000, ".", kJpeg % 1000);
#endif
#ifdef BATCHMILL_PNG
  versions["libpng"] = png_get_libpng_ver(nullptr);
#endif
#ifdef BATCHMILL_WEBP
  const int webp = WebPGetDecoderVersion();
  versions["libwebp"] = message(webp >> 16, ".", (webp >> 8) & 255, ".", webp & 255);
#endif
  return versions;
}

}  // namespace batchmill::images
