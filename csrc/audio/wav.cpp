#include <audio_decoders.h>

#include <algorithm>

#include "audio/clip.h"
#include "base/error.h"
#include "memory/buffer.h"

namespace batchmill::audio {
namespace {

// What writers put for the size of the data when they cannot go back to it.
bool is_placeholder(uint32_t size) {
  constexpr uint32_t kOfSox = 0x7ffff000;  // Less whatever makes whole frames.
  return size == UINT32_MAX || size == 0x7fffffff || size == 0x80000000 ||
         (size <= kOfSox && size > kOfSox - 64);
}

class Wav final : public Clip {
 public:
  explicit Wav(Bytes bytes) : bytes_(bytes) {
    if (as_text(bytes).starts_with("RIFF")) check_length();
    if (ma_dr_wav_init_memory(&wav_, bytes_.data(), bytes_.size(), nullptr) == 0)
      throw CorruptData("the header of the WAV is damaged");
  }

  ~Wav() override { ma_dr_wav_uninit(&wav_); }

  void read_header() {
    const uint16_t format = wav_.translatedFormatTag;
    if (format == 0 ||
        (format > MA_DR_WAVE_FORMAT_IEEE_FLOAT && format != MA_DR_WAVE_FORMAT_ALAW &&
         format != MA_DR_WAVE_FORMAT_MULAW && format != MA_DR_WAVE_FORMAT_DVI_ADPCM)) {
      throw Unsupported(
          message("the WAV has the codec number ", format, ". Convert it to PCM or FLAC"));
    }
    if (as_text(bytes_).starts_with("RF64") && bytes_.size() > 36)
      require(load<uint64_t>(&bytes_[28]), wav_.dataChunkDataPos);
    describe(wav_.sampleRate, wav_.channels, wav_.totalPCMFrameCount);
  }

  void seek(uint64_t frame) override {
    if (ma_dr_wav_seek_to_pcm_frame(&wav_, frame) == 0) throw CorruptData("the WAV is cut");
  }

  uint64_t read(uint64_t frames, float* to) override {
    if (wav_.translatedFormatTag != MA_DR_WAVE_FORMAT_PCM || wav_.bitsPerSample != 8 ||
        wav_.fmt.blockAlign != channels()) {
      return ma_dr_wav_read_pcm_frames_f32(&wav_, frames, to);
    }
    // The library would spread these over -1 to 1, and so move silence.
    Buffer stored(frames * channels());
    frames = ma_dr_wav_read_pcm_frames(&wav_, frames, stored.data());
    std::ranges::transform(stored.bytes().first(frames * channels()), to,
                           [](uint8_t value) { return static_cast<float>(value - 128) / 128; });
    return frames;
  }

 private:
  // The library takes whatever is there, and nothing of a size of 0.
  void check_length() {
    for (uint64_t at = 12; at + 8 <= bytes_.size();) {
      const auto size = load<uint32_t>(&bytes_[at + 4]);
      if (as_text(bytes_.subspan(at, 4)) != "data") {
        at += uint64_t{8} + size + (size % 2);
        continue;
      }
      const uint64_t rest = bytes_.size() - at - 8;
      const bool is_streamed = size == 0 ? load<uint32_t>(&bytes_[4]) + uint64_t{8} != bytes_.size()
                                         : size > rest && is_placeholder(size);
      if (!is_streamed) return require(size, at + 8);
      mended_.append(bytes_);
      store(mended_.data() + 4, static_cast<uint32_t>(bytes_.size() - 8));
      store(mended_.data() + at + 4, static_cast<uint32_t>(rest));
      bytes_ = mended_.bytes();
      return;
    }
    throw CorruptData("the WAV is cut before its samples, or its header is damaged");
  }

  void require(uint64_t size, uint64_t start) const {
    if (inside(start, size, bytes_.size())) return;
    throw CorruptData(message("the WAV is cut: it declares ", size, " bytes of samples, and has ",
                              bytes_.size() - start));
  }

  Bytes bytes_;
  Buffer mended_;
  ma_dr_wav wav_{};
};

}  // namespace

ClipPtr open_wav(Bytes bytes) {
  auto wav = std::make_unique<Wav>(bytes);
  wav->read_header();
  return wav;
}

}  // namespace batchmill::audio
