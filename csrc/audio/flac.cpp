#include <audio_decoders.h>

#include <vector>

#include "audio/clip.h"
#include "base/error.h"

namespace batchmill::audio {
namespace {

class Flac final : public Clip {
 public:
  explicit Flac(Bytes bytes) : bytes_(bytes) {
    open();
    uint64_t frames = flac_->totalPCMFrameCount;
    if (frames == 0) {  // It was written as a stream.
      frames = ma_dr_flac_read_pcm_frames_f32(flac_.get(), kLongestClip + 1, nullptr);
      open();
    }
    describe(flac_->sampleRate, flac_->channels, frames);
  }

  void seek(uint64_t frame) override {
    if (flac_->totalPCMFrameCount == 0) return pass_over(frame);
    position_ = frame;
    if (ma_dr_flac_seek_to_pcm_frame(flac_.get(), frame) == 0) throw_damaged();
  }

  uint64_t read(uint64_t frames, float* to) override {
    frames = ma_dr_flac_read_pcm_frames_f32(flac_.get(), frames, to);
    position_ += frames;
    return frames;
  }

  // The library passes over a block whose CRC is wrong, and what follows is then out of place.
  void finish() override {
    const ma_dr_flac_frame& block = flac_->currentFLACFrame;
    const uint64_t first = block.header.pcmFrameNumber + (uint64_t{block.header.flacFrameNumber} *
                                                          flac_->maxBlockSizeInPCMFrames);
    if (position_ > 0 &&
        first + block.header.blockSizeInPCMFrames - block.pcmFramesRemaining != position_)
      throw_damaged();
    if (position_ == frames()) return;
    std::vector<float> last(channels());
    if (flac_->totalPCMFrameCount > 0 &&
        (ma_dr_flac_seek_to_pcm_frame(flac_.get(), frames() - 1) == 0 || read(1, last.data()) == 0))
      throw_damaged();
  }

 private:
  void open() {
    flac_.reset(ma_dr_flac_open_memory(bytes_.data(), bytes_.size(), nullptr));
    if (!flac_) throw CorruptData("the header of the FLAC is cut or damaged");
  }

  [[noreturn]] static void throw_damaged() { throw CorruptData("the FLAC is cut or damaged"); }

  Bytes bytes_;
  std::unique_ptr<ma_dr_flac, decltype(&ma_dr_flac_close)> flac_{nullptr, ma_dr_flac_close};
  uint64_t position_ = 0;
};

}  // namespace

ClipPtr open_flac(Bytes bytes) { return std::make_unique<Flac>(bytes); }

}  // namespace batchmill::audio
