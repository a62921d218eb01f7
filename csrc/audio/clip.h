#pragma once

#include <memory>

#include "base/bytes.h"

namespace batchmill::audio {

inline constexpr uint64_t kLongestClip = uint64_t{1} << 31;  // Frames.
inline constexpr uint32_t kHighestRate = 768'000;

// One encoded clip whose header has been read. A *frame* is one sample of each channel. Its bytes
// must outlive it. Used by one thread.
class Clip {
 public:
  Clip() = default;
  virtual ~Clip() = default;
  Clip(const Clip&) = delete;
  Clip& operator=(const Clip&) = delete;

  uint32_t rate() const { return rate_; }
  uint32_t channels() const { return channels_; }
  uint64_t frames() const { return frames_; }

  // Call it at most once, before reading. Both throw CorruptData.
  virtual void seek(uint64_t frame) = 0;
  // Gives fewer only at the end of the data, or at damage.
  virtual uint64_t read(uint64_t frames, float* to) = 0;
  // After the last read: throws CorruptData if there is a sign that what was read is wrong.
  virtual void finish() {}

 protected:
  // Throws CorruptData or Unsupported unless they are possible.
  void describe(uint64_t rate, uint64_t channels, uint64_t frames);
  // For formats in which a frame depends on all before it.
  void pass_over(uint64_t frames);

 private:
  uint32_t rate_ = 0;
  uint32_t channels_ = 0;
  uint64_t frames_ = 0;
};

using ClipPtr = std::unique_ptr<Clip>;

// WAV, FLAC, MP3, or Vorbis or Opus in Ogg, told by content. The bytes are followed by kSlack
// readable ones. Throws CorruptData for anything else.
ClipPtr open_clip(Bytes bytes);

ClipPtr open_wav(Bytes bytes);
ClipPtr open_flac(Bytes bytes);
ClipPtr open_mp3(Bytes bytes);
ClipPtr open_ogg(Bytes bytes);

}  // namespace batchmill::audio
