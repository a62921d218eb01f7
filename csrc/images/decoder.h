#pragma once

#include <csetjmp>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/error.h"
#include "images/picture.h"

namespace batchmill::images {

struct DecodeOptions {
  uint64_t max_pixels = uint64_t{1} << 28;
  bool exif = false;  // Whether to look for the orientation.
  // For masks: a palette's indices and 16-bit values stay what they are.
  bool as_stored = false;
  bool keeps_wide = false;  // Grey of 16 bits stays that.
};

struct Header {
  Sides sides{};
  PixelType type;
  int orientation = 1;     // As EXIF numbers them.
  int most_reduction = 1;  // It can be decoded at a scale down to 1 over this, in powers of two.
};

// One image whose header has been read. Its bytes must outlive it. Used by one thread.
class Decoder {
 public:
  Decoder() = default;
  virtual ~Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  const Header& header() const { return header_; }

  // Gives at least `wanted` of the image at 1 / `reduction` of its size, perhaps in `memory`. Call
  // it once. It sees a cut wherever that is, and other damage only down to the last row wanted.
  virtual Picture read(Region wanted, int reduction, Buffer& memory) = 0;

 protected:
  // Throws CorruptData if that is no pixel, or more than allowed.
  void set_sides(uint64_t height, uint64_t width, const DecodeOptions& options);

  Header header_;
};

using DecoderPtr = std::unique_ptr<Decoder>;

// Takes an image's bytes, which are followed by kSlack readable ones.
using Open = std::function<DecoderPtr(Bytes, const DecodeOptions&)>;

// JPEG, PNG or WebP, told by content. Null for anything else, and for a format whose library the
// build did not find.
DecoderPtr open_image(Bytes image, const DecodeOptions& options);
DecoderPtr open_jpeg(Bytes image, const DecodeOptions& options);
DecoderPtr open_png(Bytes image, const DecodeOptions& options);
DecoderPtr open_webp(Bytes image, const DecodeOptions& options);

// Pixels that are there already. `owner` may keep them alive.
DecoderPtr open_pixels(const Picture& whole, int orientation = 1, Buffer owner = {});

// The libraries that the build found.
std::map<std::string_view, std::string> decoder_versions();

// Where a C library's error handler leaves its text, and jumps to.
struct Escape {
  std::jmp_buf to;
  std::array<char, 256> cause{};

  // `calls` must own nothing that has a destructor.
  template <typename Calls>
  [[gnu::noinline]] void guard(std::string_view format, const Calls& calls) {
    if (setjmp(to) != 0) throw CorruptData(message("the ", format, " is damaged: ", cause.data()));
    calls();
  }
};

}  // namespace batchmill::images
