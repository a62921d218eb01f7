#include <doctest/doctest.h>
#include <algorithm>

#include <random>

#include "images/resample.h"

namespace batchmill::images {

TEST_CASE("the vector kernels paint what their plain twins do") {
  std::mt19937 random(1);
  const auto upto = [&](int32_t most) { return 1 + static_cast<int32_t>(random() % most); };
  for (int trial = 0; trial < 300; ++trial) {
    const size_t channels = std::array{1, 3, 4}[trial % 3];
    const Sides from{upto(150), upto(150)};
    const Sides to{upto(70), upto(70)};
    Buffer memory;
    const Picture picture = blank_picture({{}, from}, {channels}, memory);
    std::generate_n(memory.data(), memory.size(), std::ref(random));

    std::vector<Move> moves{{Move::Kind::kResize, to}};
    if (trial % 4 == 0) moves = {{Move::Kind::kCrop, to, {upto(9) - 5, upto(9) - 5}}};
    if (trial % 5 < 2) moves.push_back({Move::Kind::kFlip, to});
    std::vector<Stage> stages;
    fuse(from, moves, stages);

    const Format format(channels, trial % 2 == 0);
    const auto painted = [&](const Kernels& with) {
      std::vector<uint8_t> out(channels * to[kY] * to[kX]);
      Resampler resampler(with);
      resampler.plan(stages[0], 1);
      resampler.run(picture, format, out.data());
      return out;
    };
    CHECK(painted(kernels()) == painted(kPortableKernels));
  }
}

}  // namespace batchmill::images
