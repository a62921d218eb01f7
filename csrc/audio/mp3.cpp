#include <audio_decoders.h>

#include "audio/clip.h"
#include "base/error.h"

namespace batchmill::audio {
namespace {

class Mp3 final : public Clip {
 public:
  explicit Mp3(Bytes bytes) : size_(bytes.size()) {
    if (ma_dr_mp3_init_memory(&mp3_, bytes.data(), bytes.size(), nullptr) == 0)
      throw CorruptData("the MP3 is damaged: it has no frame");
    // Only the Xing frame, which the library has passed, says how long the file should be.
    const std::string_view head = as_text(bytes).substr(0, 64);
    const size_t tag = std::min(head.find("Xing"), head.find("Info"));
    constexpr uint8_t kHasCounts = 3;
    if (tag < head.size() && tag + 16 <= bytes.size() &&
        (bytes[tag + 7] & kHasCounts) == kHasCounts)
      declared_ = __builtin_bswap32(load<uint32_t>(&bytes[tag + 12]));
  }

  ~Mp3() override { ma_dr_mp3_uninit(&mp3_); }

  void read_header() {
    constexpr uint64_t kLongestTag = 4096;  // Some writers count tags too.
    if (declared_ > size_ + kLongestTag)
      throw CorruptData(
          message("the MP3 is cut: it declares ", declared_, " bytes, and has ", size_));
    describe(mp3_.sampleRate, mp3_.channels, ma_dr_mp3_get_pcm_frame_count(&mp3_));
  }

  void seek(uint64_t frame) override { pass_over(frame); }
  uint64_t read(uint64_t frames, float* to) override {
    return ma_dr_mp3_read_pcm_frames_f32(&mp3_, frames, to);
  }

 private:
  ma_dr_mp3 mp3_{};
  uint64_t size_;
  uint64_t declared_ = 0;
};

}  // namespace

ClipPtr open_mp3(Bytes bytes) {
  auto mp3 = std::make_unique<Mp3>(bytes);
  mp3->read_header();
  return mp3;
}

}  // namespace batchmill::audio
