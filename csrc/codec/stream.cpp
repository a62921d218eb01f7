#include "codec/stream.h"

#include "base/error.h"
#include "codec/inflate_stream.h"
#include "codec/zstd_stream.h"

namespace batchmill {

Compression sniff_compression(Bytes file) {
  constexpr uint32_t kZstdFrame = 0xfd2fb528;
  constexpr uint32_t kSkippableFrame = 0x184d2a50;
  if (const uint32_t mark = file.size() < 4 ? 0 : load<uint32_t>(file.data());
      mark == kZstdFrame || (mark & ~0xfU) == kSkippableFrame) {
    return Compression::kZstd;
  }
  if (file.size() < 2) return Compression::kNone;
  if (file[0] == 0x1f && file[1] == 0x8b) return Compression::kGzip;
  const bool deflate = (file[0] & 0x0f) == 8 && (file[0] >> 4) <= 7;
  return deflate && ((file[0] << 8) | file[1]) % 31 == 0 ? Compression::kZlib : Compression::kNone;
}

DecodingStream::DecodingStream(Scroll file, const AccessPoint& from)
    : file_(std::move(file)), consumed_(from.in), decoded_(from.out) {
  if (from.in > file_.size() || from.is_inside_frame()) {
    throw CorruptData("the index does not match the file");
  }
}

void DecodingStream::note_cut() {
  failure_ = message("the file is cut: its compressed stream stops at byte ", consumed_);
  is_cut_ = true;
}

void DecodingStream::read_all(std::span<uint8_t> out) {
  while (!out.empty()) {
    const size_t count = read(out, false);
    if (count == 0) throw CorruptData("the file is shorter than when it was indexed");
    out = out.subspan(count);
  }
}

std::unique_ptr<DecodingStream> open_stream(Scroll file, Compression compression,
                                            const AccessPoint& from, const uint8_t* window) {
  if (compression == Compression::kZstd) return zstd_stream(std::move(file), from);
  return std::make_unique<InflateStream>(std::move(file), compression, from, window);
}

}  // namespace batchmill
