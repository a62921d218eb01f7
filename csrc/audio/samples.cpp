#include "audio/samples.h"

#include <algorithm>

#include "audio/resampler.h"
#include "base/error.h"

namespace batchmill::audio {
namespace {

constexpr uint64_t kFramesAtOnce = 4096;
constexpr uint64_t kTrustedBytes = 64 << 20;

float* more_floats(Buffer& buffer, uint64_t count) {
  return reinterpret_cast<float*>(buffer.extend(count * sizeof(float)));
}

template <size_t kChannels>
void mix_down(const float* __restrict from, size_t channels, size_t frames, float* __restrict to) {
  channels = kChannels > 0 ? kChannels : channels;
  for (size_t frame = 0; frame < frames; ++frame) {
    float sum = 0;
    for (size_t channel = 0; channel < channels; ++channel)
      sum += from[(frame * channels) + channel];
    to[frame] = sum / static_cast<float>(channels);
  }
}

void append_frames(Clip& clip, bool mono, Range frames, Buffer& out) {
  const size_t channels = clip.channels();
  const bool mixes = mono && channels > 1;
  out.reserve(
      std::min(kTrustedBytes, (frames.count * (mixes ? 1 : channels) * sizeof(float)) + 4096));
  if (frames.first > 0) clip.seek(frames.first);
  Buffer unmixed;
  for (uint64_t at = frames.first; at < frames.end(); at += kFramesAtOnce) {
    const uint64_t count = std::min(kFramesAtOnce, frames.end() - at);
    unmixed.truncate(0);
    float* const read = more_floats(mixes ? unmixed : out, count * channels);
    if (const uint64_t found = clip.read(count, read); found < count) {
      throw CorruptData(message("the clip is cut or damaged: it ends after ", at + found,
                                " of its ", clip.frames(), " samples"));
    }
    if (mixes)
      (channels == 2 ? mix_down<2> : mix_down<0>)(read, channels, count, more_floats(out, count));
  }
  clip.finish();
}

}  // namespace

uint64_t length_at(const Clip& clip, uint32_t rate) {
  const uint64_t length = ceil_div(clip.frames() * rate, clip.rate());
  if (length > kLongestClip)
    throw CorruptData(message("at its rate of ", clip.rate(), " the clip would get ", length,
                              " samples, and the limit is 2**31"));
  return length;
}

void append_samples(Clip& clip, uint32_t rate, bool mono, Range samples, Buffer& out) {
  if (samples.count == 0) return;
  if (rate == clip.rate()) return append_frames(clip, mono, samples, out);
  const Resampler& resampler = Resampler::between(clip.rate(), rate);
  const size_t channels = mono ? 1 : clip.channels();
  const auto [start, count] = resampler.needs(samples);
  const uint64_t first = std::max<int64_t>(start, 0);
  Buffer input;
  std::fill_n(more_floats(input, (first - start) * channels), (first - start) * channels, 0);
  append_frames(clip, mono, {first, std::min(start + count, clip.frames()) - first}, input);
  const uint64_t lacking = (count * channels) - input.as<float>().size();
  std::fill_n(more_floats(input, lacking), lacking, 0);

  float* const to = more_floats(out, samples.count * channels);
  if (channels == 1) return resampler.run(input.as<float>().data(), samples, to, 1);
  std::vector<float> one(count);
  for (size_t channel = 0; channel < channels; ++channel) {
    for (size_t frame = 0; frame < count; ++frame)
      one[frame] = input.as<float>()[(frame * channels) + channel];
    resampler.run(one.data(), samples, to + channel, channels);
  }
}

}  // namespace batchmill::audio
