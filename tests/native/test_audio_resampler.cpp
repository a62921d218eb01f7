#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "audio/resampler.h"

namespace batchmill::audio {

TEST_CASE("the vector kernel resamples as its plain twin does") {
  std::mt19937 random(1);
  for (const auto& [from, to] : {std::pair(44100, 16000), {48000, 16000}, {8000, 22050}}) {
    const Resampler resampler(from, to);
    const Range samples{random() % 999, 1 + (random() % 2999)};
    std::vector<float> input(resampler.needs(samples).second);
    std::ranges::generate(input,
                          [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    std::vector<float> plain(samples.count);
    std::vector<float> fast(samples.count);
    resampler.run(input.data(), samples, plain.data(), 1, Resampler::plain_dot);
    resampler.run(input.data(), samples, fast.data(), 1);
    CHECK(std::ranges::equal(plain, fast, [](float a, float b) { return std::abs(a - b) < 1e-5; }));
  }
}

}  // namespace batchmill::audio
