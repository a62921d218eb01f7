// Our code around the audio decoders: any part of any clip, at another rate.
//
// Input: flags (1 byte), the part's start and length (2 each), the clip.

#include "audio/samples.h"
#include "fuzz/target.h"

namespace batchmill::fuzz {

void try_input(Input input) {
  const uint64_t flags = input.number();
  const Range part{input.number(2), input.number(2)};
  const Buffer bytes = with_slack(input.rest());
  accepts([&] {
    const audio::ClipPtr clip = audio::open_clip(bytes.bytes());
    // Odd rates only make large tables.
    const uint32_t rate = (flags & 1) != 0 && clip->rate() % 1000 == 0 ? 12'000 : clip->rate();
    const uint64_t length = audio::length_at(*clip, rate);
    const uint64_t first = std::min(part.first, length);
    const uint64_t count = std::min(part.count, length - first);
    Buffer samples;
    audio::append_samples(*clip, rate, (flags & 2) != 0, {first, count}, samples);
    require(samples.as<float>().size() == count * ((flags & 2) != 0 ? 1 : clip->channels()),
            "it gives what was asked for");
  });
}

}  // namespace batchmill::fuzz
