#include <doctest/doctest.h>
#include <algorithm>

#include <random>

#include "images/effects.h"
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
    moves[0].filter = static_cast<Filter>(random() % 3);
    if (trial % 4 == 0) moves = {{Move::Kind::kCrop, to, {upto(9) - 5, upto(9) - 5}}};
    if (trial % 5 < 2) moves.push_back({Move::Kind::kFlip, to});
    std::vector<Stage> stages;
    fuse(from, moves, stages);

    const Format format(channels, trial % 2 == 0);
    const auto painted = [&](const Kernels& with) {
      std::vector<uint8_t> out(channels * to[kY] * to[kX]);
      Resampler resampler(with);
      resampler.plan(stages[0], 1);
      resampler.run(picture, channels == 4, format, out.data());
      return out;
    };
    CHECK(painted(kernels()) == painted(kPortableKernels));
  }
}

TEST_CASE("the vectorised effects do what their plain twins do") {
  std::mt19937 random(2);
  std::uniform_real_distribution<double> around_one(0.1, 1.9);
  for (int trial = 0; trial < 300; ++trial) {
    const Sides sides{1 + static_cast<int32_t>(random() % 50),
                      1 + static_cast<int32_t>(random() % 50)};
    std::vector<uint8_t> pixels(size_t{4} * sides[kY] * sides[kX]);
    std::ranges::generate(pixels, std::ref(random));
    const auto kind = static_cast<Move::Kind>(static_cast<int>(Move::Kind::kWarp) + (trial % 11));
    Move move{.kind = kind,
              .sides = sides,
              .filter = static_cast<Filter>(random() % 3),
              .amount = around_one(random),
              .size = {5, 9}};
    for (double& entry : move.warp) entry = around_one(random) - 0.5;
    const auto changed = [&](Canvas canvas) {
      std::ranges::copy(pixels, canvas.next(sides));
      canvas.take_next(3 + (trial % 2));
      canvas.apply(move);
      return std::vector(canvas.picture().data, canvas.picture().data + pixels.size());
    };
    CHECK(changed(Canvas()) == changed(Canvas(kPortableEffects, kPortableKernels)));
  }
}

}  // namespace batchmill::images
