// Our code around the decoders: any steps over any image, painted into exactly its room.
//
// Input: flags (1 byte), three steps (6 each), the draws' key (1), the image.

#include "fuzz/target.h"
#include "images/painter.h"

namespace batchmill::fuzz {
namespace {

using namespace images;

constexpr uint64_t kMostPixels = 1 << 14;

ImageStep step_from(Input& input) {
  const auto small = [&](int32_t most) { return static_cast<int32_t>(input.number()) % most; };
  ImageStep step{.kind = static_cast<ImageStep::Kind>(small(14)),
                 .bounds = {{{0.01, 1}, {0.2, 5}, {0, 2}, {0, 0.5}}}};
  const Sides size{1 + small(70), 1 + small(70)};
  const int32_t choice = small(8);
  step.pad_before = {small(9), choice};
  step.pad_after = {choice, small(9)};
  step.border = static_cast<Border>(choice % 4);
  step.filter = static_cast<Filter>(choice % 3);
  step.pad_if_needed = choice < 6;
  step.axis = choice % 2 == 0 ? kX : kY;
  step.count = step.magnitude = choice;
  step.magnitudes = 8;
  step.translation = {0.1 * choice, 0.3};
  if (step.kind > ImageStep::Kind::kRandomResizedCrop && step.kind != ImageStep::Kind::kPad) {
    step.chance = 0.7;
    step.pad_before = step.pad_after = {};
    if (step.kind == ImageStep::Kind::kAffine) step.bounds[0] = {-180, 180};
    if (step.kind == ImageStep::Kind::kBlur) step.size = size;
  } else if (step.kind == ImageStep::Kind::kResize && choice < 3) {
    step.shorter = size[kY];
    step.max_size = choice == 0 ? size[kY] + size[kX] : 0;
  } else if (step.kind != ImageStep::Kind::kPad) {
    step.size = size;
  }
  return step;
}

}  // namespace

void try_input(Input input) {
  const uint64_t flags = input.number();
  const size_t channels = std::array{1, 3, 3, 4}[flags % 4];
  const Variant variant{{step_from(input), step_from(input), step_from(input)},
                        Format(channels, (flags & 4) != 0)};
  const uint64_t key = input.number();
  const Buffer image = with_slack(input.rest());

  accepts([&] {
    const DecoderPtr decoder = open_image(image.bytes(), {kMostPixels, true, (flags & 8) != 0});
    if (!decoder) return;
    Painter painter({&variant, 1}, 4 * kMostPixels, (flags & 16) != 0);
    painter.draw(decoder->header(), key);
    const Sides sides = *sides_after(variant.steps, upright_sides(decoder->header()));
    require(painter.sides(0) == sides, "the size is known beforehand");

    const size_t pixel = (flags & 8) != 0 ? decoder->header().type.bytes() : channels;
    std::vector<uint8_t> room(pixel * sides[kY] * sides[kX]);
    const std::array to{room.data()};
    (flags & 8) != 0 ? painter.paint_mask(*decoder, to) : painter.paint(*decoder, to);
  });
}

}  // namespace batchmill::fuzz
