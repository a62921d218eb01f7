#pragma once

#include "codec/stream.h"

namespace batchmill {

// Of a GZIP or ZLIB file. Its points are the ends of deflate blocks.
class InflateStream final : public DecodingStream {
 public:
  InflateStream(Scroll file, Compression compression, const AccessPoint& from = {},
                const uint8_t* window = nullptr);
  ~InflateStream() override;

  size_t read(std::span<uint8_t> out, bool by_block) override;
  bool at_point() const override;
  AccessPoint point(InflateHistory& window) override;

 private:
  struct Stream;  // Keeps zlib-ng's header and its macros from all who include this one.

  size_t inflate(std::span<uint8_t> out, int32_t flush);
  void next_member();

  Compression compression_;
  std::unique_ptr<Stream> stream_;
  bool raw_;  // The member was entered in the middle, so its trailer cannot be checked.
  bool ended_ = false;
  bool at_member_start_ = false;
};

}  // namespace batchmill
