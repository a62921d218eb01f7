#include "audio/clip.h"

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace batchmill::audio {
namespace {

// Tags may stand before FLAC too.
Bytes after_tags(Bytes bytes) {
  while (bytes.size() >= 10 && as_text(bytes).starts_with("ID3")) {
    uint64_t size = 0;
    for (const uint8_t digit : bytes.subspan(6, 4)) size = (size << 7) | (digit & 127);
    size += (bytes[5] & 16) != 0 ? 20 : 10;
    if (size >= bytes.size()) throw CorruptData("the clip is cut inside its ID3 tag");
    bytes = bytes.subspan(size);
  }
  return bytes;
}

}  // namespace

void Clip::describe(uint64_t rate, uint64_t channels, uint64_t frames) {
  if (rate == 0 || rate > kHighestRate || channels == 0 || channels > 255) {
    throw CorruptData(message("the clip claims a rate of ", rate, " and ", channels, " channels"));
  }
  if (frames > kLongestClip)
    throw CorruptData(message("the clip claims ", frames, " samples, and the limit is 2**31"));
  rate_ = rate;
  channels_ = channels;
  frames_ = frames;
}

void Clip::pass_over(uint64_t frames) {
  constexpr uint64_t kAtOnce = 4096;
  std::vector<float> unwanted(kAtOnce * channels_);
  for (uint64_t count = 1; frames > 0 && count > 0; frames -= count)
    count = read(std::min(frames, kAtOnce), unwanted.data());
}

ClipPtr open_clip(Bytes bytes) {
  if (bytes.empty()) throw CorruptData("there is no clip: it has no bytes");
  const Bytes untagged = after_tags(bytes);
  const std::string_view text = as_text(untagged);
  if (text.size() > 12 && text.substr(8).starts_with("WAVE")) return open_wav(untagged);
  if (text.starts_with("fLaC")) return open_flac(untagged);
  if (text.starts_with("OggS")) return open_ogg(untagged);
  const std::string_view frame = text.substr(std::min(text.find_first_not_of('\0'), text.size()));
  // The bits after the sync are the version and the layer, which AAC has as 0.
  if (frame.size() > 1 && frame[0] == '\xff' && (frame[1] & 0xe0) == 0xe0 && (frame[1] & 6) != 0)
    return open_mp3(as_bytes(frame));
  if (untagged.size() < bytes.size()) return open_mp3(untagged);
  throw CorruptData(message("it is no WAV, FLAC, MP3, Vorbis or Opus audio: it starts with ",
                            quote(text.substr(0, 12))));
}

}  // namespace batchmill::audio
