#include "codec/zstd_stream.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <bit>

#include "base/error.h"

namespace batchmill {
namespace {

constexpr size_t kLongestFrameHeader = 18;

// A frame of a single segment has its whole content for a window.
uint32_t frame_window_bits(Bytes header) {
  constexpr uint8_t kSingleSegment = 0x20;
  if (header.size() < 6) return 0;
  if ((header[4] & kSingleSegment) == 0) return 10 + (header[5] >> 3);
  return std::bit_width(ZSTD_getFrameContentSize(header.data(), header.size()));
}

class ZstdStream final : public DecodingStream {
 public:
  ZstdStream(Scroll file, const AccessPoint& from) : DecodingStream(std::move(file), from) {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

  size_t read(std::span<uint8_t> out, bool /*by_block*/) override {
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    while (to.pos == 0 && !(between_frames_ && consumed_ == file_.size())) {
      if (!failure_.empty()) throw CorruptData(failure_);
      // Where the input is cut must not decide where this stops, or blocks would depend on storage.
      do {
        step(to);
      } while (to.pos < to.size && !between_frames_ && failure_.empty());
    }
    decoded_ += to.pos;
    return to.pos;
  }

  bool at_point() const override { return between_frames_; }

  AccessPoint point(InflateHistory& /*window*/) override {
    if (between_frames_) return {consumed_, decoded_};
    return {consumed_, decoded_, AccessPoint::kInsideFrame + window_bits_};
  }

 private:
  void step(ZSTD_outBuffer& to) {
    if (between_frames_) window_bits_ = frame_window_bits(file_.at(consumed_, kLongestFrameHeader));
    // What a call has decoded is lost if it fails, so each gets no more than it has asked for.
    const Bytes in = file_.from(consumed_, 1);
    ZSTD_inBuffer from{in.data(), std::min(in.size(), std::max<size_t>(wanted_, 1)), 0};
    const size_t before = to.pos;
    wanted_ = ZSTD_decompressStream(context_.get(), &to, &from);
    consumed_ += from.pos;
    between_frames_ = wanted_ == 0;
    if (ZSTD_getErrorCode(wanted_) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(wanted_) != 0) {
      failure_ = message("the compressed stream is damaged near byte ", consumed_, " of the file (",
                         ZSTD_getErrorName(wanted_), ")");
    } else if (in.empty() && to.pos == before && !between_frames_) {
      note_cut();
    }
  }

  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(),
                                                                      ZSTD_freeDCtx};
  bool between_frames_ = true;
  size_t wanted_ = 0;
  uint32_t window_bits_ = 0;
};

}  // namespace

std::unique_ptr<DecodingStream> zstd_stream(Scroll file, const AccessPoint& from) {
  return std::make_unique<ZstdStream>(std::move(file), from);
}

}  // namespace batchmill
