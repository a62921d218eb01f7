#include "images/steps.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "order/random.h"

namespace batchmill::images {
namespace {

constexpr double kLongestSide = 1 << 30;
constexpr int kTries = 10;

// Python's round, which torchvision's sizes and places go through.
int32_t rounded(double value) {
  return static_cast<int32_t>(std::min(std::nearbyint(value), kLongestSide));
}

Sides padded(const ImageStep& step, Sides sides) {
  for (const Axis axis : kAxes)
    sides[axis] = rounded(1.0 * sides[axis] + step.pad_before[axis] + step.pad_after[axis]);
  return sides;
}

Sides resized(const ImageStep& step, Sides sides) {
  if (step.size[kY] > 0) return step.size;
  const Axis narrow = sides[kX] <= sides[kY] ? kX : kY;
  const Axis wide = narrow == kX ? kY : kX;
  double shorter = sides[narrow];
  double longer = sides[wide];
  if (step.shorter > 0) {
    longer = std::floor(step.shorter * longer / shorter);
    shorter = step.shorter;
  }
  if (step.max_size > 0 && (step.shorter == 0 || longer > step.max_size)) {
    shorter = std::max(1.0, std::floor(step.max_size * shorter / longer));
    longer = step.max_size;
  }
  sides[narrow] = rounded(shorter);
  sides[wide] = rounded(longer);
  return sides;
}

// One of `count` evenly spaced values, rounded as in torch.linspace, since pixels show that.
double spaced(double first, double last, int32_t number, int32_t count) {
  const float step = static_cast<float>(last - first) / static_cast<float>(count - 1);
  const bool is_early = number < count / 2;
  return std::fma(step, static_cast<float>(is_early ? number : number + 1 - count),
                  static_cast<float>(is_early ? first : last));
}

// A turn clockwise, after shears and a scale, about a centre that is then moved. Angles are
// degrees.
Warp affine(Bounds centre, double angle, Bounds shift = {}, double scale = 1, Bounds shears = {}) {
  constexpr double kRadians = std::numbers::pi / 180;
  // So that a quarter turn is exact.
  const auto tidy = [](double value) { return std::nearbyint(value * 1e15) / 1e15; };
  const double turn = angle * kRadians;
  const double skew = std::tan(shears[0] * kRadians);
  const double xx = std::cos(turn - (shears[1] * kRadians)) / std::cos(shears[1] * kRadians);
  const double yx = std::sin(turn - (shears[1] * kRadians)) / std::cos(shears[1] * kRadians);
  Warp back{tidy(std::cos(turn) - (yx * skew)) / scale,
            tidy((xx * skew) + std::sin(turn)) / scale,
            0,
            tidy(-yx) / scale,
            tidy(xx) / scale,
            0};
  const Bounds moved{centre[0] + shift[0], centre[1] + shift[1]};
  back[2] = centre[0] - (back[0] * moved[0]) - (back[1] * moved[1]);
  back[5] = centre[1] - (back[3] * moved[0]) - (back[4] * moved[1]);
  return back;
}

class Drawing {
 public:
  Drawing(Sides sides, uint64_t max_pixels, std::vector<Move>& moves)
      : sides_(sides), max_pixels_(max_pixels), moves_(moves) {}

  // Gives whether it is applied.
  bool draw(const ImageStep& step, uint64_t key) {
    key_ = key;
    drawn_ = 0;
    if (step.chance < 1 && uniform({0, 1}) >= step.chance) return false;
    apply(step);
    return true;
  }

 private:
  using Kind = Move::Kind;

  void apply(const ImageStep& step) {
    switch (step.kind) {
      case ImageStep::Kind::kResize:
        return add({.kind = Kind::kResize, .sides = resized(step, sides_), .filter = step.filter});
      case ImageStep::Kind::kCenterCrop:
        return add({Kind::kCrop, step.size, centred(step.size)});
      case ImageStep::Kind::kRandomCrop:
        return crop(step);
      case ImageStep::Kind::kRandomResizedCrop:
        add(part(step));
        return add({.kind = Kind::kResize, .sides = step.size, .filter = step.filter});
      case ImageStep::Kind::kFlip:
        return add({.kind = Kind::kFlip, .sides = sides_, .axis = step.axis});
      case ImageStep::Kind::kPad:
        return add({Kind::kCrop,
                    padded(step, sides_),
                    {-step.pad_before[kY], -step.pad_before[kX]},
                    step.border,
                    step.fill});
      case ImageStep::Kind::kAffine:
        return distort(step);
      case ImageStep::Kind::kJitter:
        return jitter(step);
      case ImageStep::Kind::kGrey:
        return adjust(Kind::kSaturation, 0);
      case ImageStep::Kind::kBlur:
        return add({.kind = Kind::kBlur,
                    .sides = sides_,
                    .amount = uniform(step.bounds[0]),
                    .size = step.size});
      case ImageStep::Kind::kSolarize:
        return adjust(Kind::kSolarize, step.bounds[0][0]);
      case ImageStep::Kind::kRandAugment:
        for (int32_t i = 0; i < step.count; ++i) augment(step, step.magnitude);
        return;
      case ImageStep::Kind::kTrivialAugment:
        return augment(step, any_below(step.magnitudes));
      case ImageStep::Kind::kErase:
        return erase(step);
      case ImageStep::Kind::kGroup:
        return;
    }
  }

  double uniform(Bounds bounds) {
    return bounds[0] +
           ((bounds[1] - bounds[0]) * 0x1p-53 * static_cast<double>(derive(key_, drawn_++) >> 11));
  }

  int32_t any_below(int32_t count) {
    return static_cast<int32_t>(below(count, derive(key_, drawn_++)));
  }
  Bounds middle() const { return {sides_[kX] / 2.0, sides_[kY] / 2.0}; }
  void adjust(Kind kind, double amount) { add({.kind = kind, .sides = sides_, .amount = amount}); }

  void warp(const ImageStep& step, Warp back) {
    Sides sides = sides_;
    if (step.expands) {
      sides = expanded(back);
      const Bounds more{(sides[kX] - sides_[kX]) / 2.0, (sides[kY] - sides_[kY]) / 2.0};
      back[2] -= (back[0] * more[0]) + (back[1] * more[1]);
      back[5] -= (back[3] * more[0]) + (back[4] * more[1]);
    }
    add({.kind = Kind::kWarp,
         .sides = sides,
         .fill = step.fill,
         .filter = step.filter,
         .warp = back});
  }

  // What holds all of a turned image, as Pillow finds it.
  Sides expanded(const Warp& back) const {
    if (back[0] == 0) return {sides_[kX], sides_[kY]};
    Sides sides{};
    for (const Axis axis : kAxes) {
      const auto row = std::span(back).subspan(axis == kX ? 0 : 3);
      const Bounds reach{row[0] * sides_[kX], row[1] * sides_[kY]};
      sides[axis] = rounded(std::ceil(row[2] + std::max(reach[0], 0.0) + std::max(reach[1], 0.0)) -
                            std::floor(row[2] + std::min(reach[0], 0.0) + std::min(reach[1], 0.0)));
    }
    return sides;
  }

  void distort(const ImageStep& step) {
    const double angle = uniform(step.bounds[0]);
    Bounds shift{step.translation[0] * sides_[kX], step.translation[1] * sides_[kY]};
    for (double& most : shift) most = std::nearbyint(uniform({-most, most}));
    const double scale = uniform(step.bounds[1]);
    const Bounds shears{uniform(step.bounds[2]), uniform(step.bounds[3])};
    warp(step, affine(step.centre.value_or(middle()), angle, shift, scale, shears));
  }

  void jitter(const ImageStep& step) {
    constexpr std::array kKinds{Kind::kBrightness, Kind::kContrast, Kind::kSaturation, Kind::kHue};
    std::array<size_t, 4> order{0, 1, 2, 3};
    shuffle(std::span<size_t>(order), derive(key_, drawn_++));
    for (const size_t which : order) {
      const double neutral = kKinds[which] == Kind::kHue ? 0 : 1;
      if (step.bounds[which] != Bounds{neutral, neutral})
        adjust(kKinds[which], uniform(step.bounds[which]));
    }
  }

  // One of the fourteen operations that both policies choose from.
  void augment(const ImageStep& step, int32_t magnitude) {
    const bool is_wide = step.kind == ImageStep::Kind::kTrivialAugment;
    const double share = static_cast<double>(magnitude) / (step.magnitudes - 1);
    const double sign = any_below(2) == 0 ? -1 : 1;
    const auto signed_up_to = [&](double usual, double wide) {
      return sign * spaced(0, is_wide ? wide : usual, magnitude, step.magnitudes);
    };
    const int32_t which = any_below(14);
    if (which < 2) {
      Bounds shears{};
      shears[which] = std::atan(signed_up_to(0.3, 0.99)) * 180 / std::numbers::pi;
      warp(step, affine({}, 0, {}, 1, shears));
    } else if (which < 4) {
      Sides first{};
      first[which - 2] = -static_cast<int32_t>(signed_up_to(150.0 / 331 * sides_[which - 2], 32));
      add({Kind::kCrop, sides_, first, Border::kConstant, step.fill});
    } else if (which == 4) {
      warp(step, affine(middle(), signed_up_to(30, 135)));
    } else if (which < 9) {
      adjust(std::array{Kind::kBrightness, Kind::kSaturation, Kind::kContrast,
                        Kind::kSharpness}[which - 5],
             1 + signed_up_to(0.9, 0.99));
    } else if (which == 9) {
      adjust(Kind::kPosterize, std::nearbyint(8 - (share * (is_wide ? 6 : 4))));
    } else if (which < 13) {
      adjust(std::array{Kind::kSolarize, Kind::kAutocontrast, Kind::kEqualize}[which - 10],
             255 * spaced(1, 0, magnitude, step.magnitudes));
    }
  }

  // Of a random area and a random width over height.
  Sides any_size(const ImageStep& step) {
    const double area = 1.0 * sides_[kY] * sides_[kX] * uniform(step.bounds[0]);
    const double ratio =
        std::exp(uniform({std::log(step.bounds[1][0]), std::log(step.bounds[1][1])}));
    return {rounded(std::sqrt(area / ratio)), rounded(std::sqrt(area * ratio))};
  }

  void erase(const ImageStep& step) {
    for (int tried = 0; tried < kTries; ++tried) {
      const Sides turned = any_size(step);  // Its ratio is the height over the width.
      const Sides size{turned[kX], turned[kY]};
      if (size[kY] >= sides_[kY] || size[kX] >= sides_[kX]) continue;
      return add({.kind = Kind::kErase,
                  .sides = sides_,
                  .first = anywhere(size),
                  .size = size,
                  .step = &step,
                  .key = derive(key_, drawn_++)});
    }
  }

  Sides anywhere(Sides size) {
    Sides first{};
    for (const Axis axis : kAxes) {
      first[axis] = below(sides_[axis] - size[axis] + 1, derive(key_, drawn_++));
    }
    return first;
  }

  Sides centred(Sides size) const {
    Sides first{};
    for (const Axis axis : kAxes) {
      const int32_t spare = sides_[axis] - size[axis];
      first[axis] = spare < 0 ? spare / 2 : rounded(spare / 2.0);
    }
    return first;
  }

  void crop(const ImageStep& step) {
    Move pad{Move::Kind::kCrop, {}, {}, step.border, step.fill};
    for (const Axis axis : kAxes) {
      const int32_t padded = sides_[axis] + step.pad_before[axis] + step.pad_after[axis];
      const int32_t lacking = std::max(step.size[axis] - padded, 0);
      if (lacking > 0 && !step.pad_if_needed) {
        throw SchemaMismatch(message("an image of ", describe(sides_),
                                     " is too small for a crop of ", describe(step.size),
                                     ". Resize it, or set pad_if_needed=True"));
      }
      pad.first[axis] = -(step.pad_before[axis] + lacking);
      pad.sides[axis] = padded + (2 * lacking);
    }
    // Border and cropping are one move, since either pads as far as it sticks out.
    const Sides unpadded = std::exchange(sides_, pad.sides);
    const Sides first = anywhere(step.size);
    sides_ = unpadded;
    add({pad.kind,
         step.size,
         {pad.first[kY] + first[kY], pad.first[kX] + first[kX]},
         pad.border,
         pad.fill});
  }

  Move part(const ImageStep& step) {
    const double height = sides_[kY];
    const double width = sides_[kX];
    const auto [least, most] = step.bounds[1];
    for (int tried = 0; tried < kTries; ++tried) {
      const Sides size = any_size(step);
      const auto fits = [&](Axis axis) { return size[axis] > 0 && size[axis] <= sides_[axis]; };
      if (std::ranges::all_of(kAxes, fits)) return {Move::Kind::kCrop, size, anywhere(size)};
    }
    Sides size = sides_;
    if (width / height < least) size[kY] = std::max(1, rounded(width / least));
    if (width / height > most) size[kX] = std::max(1, rounded(height * most));
    return {Move::Kind::kCrop, size, {(sides_[kY] - size[kY]) / 2, (sides_[kX] - size[kX]) / 2}};
  }

  void add(const Move& move) {
    if (static_cast<uint64_t>(move.sides[kY]) * move.sides[kX] > max_pixels_) {
      throw SchemaMismatch(message("an image of ", describe(sides_), " would get ",
                                   describe(move.sides), ", which is more than max_pixels"));
    }
    moves_.push_back(move);
    sides_ = move.sides;
  }

  Sides sides_;
  uint64_t max_pixels_;
  std::vector<Move>& moves_;
  uint64_t key_ = 0;
  uint64_t drawn_ = 0;
};

}  // namespace

void draw_moves(std::span<const ImageStep> steps, Sides sides, uint64_t key, uint64_t max_pixels,
                std::vector<Move>& moves) {
  Drawing drawing(sides, max_pixels, moves);
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!drawing.draw(steps[i], derive(key, i)) && steps[i].kind == ImageStep::Kind::kGroup)
      i += steps[i].count;
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
std::optional<Sides> sides_after(std::span<const ImageStep> steps, std::optional<Sides> sides) {
  while (!steps.empty()) {
    const ImageStep& step = take_first(steps, 1)[0];
    if (step.kind == ImageStep::Kind::kGroup) {
      const auto applied = sides_after(take_first(steps, step.count), sides);
      if (step.chance > 0) sides = step.chance == 1 || applied == sides ? applied : std::nullopt;
    } else if (step.size[kY] > 0 && step.kind != ImageStep::Kind::kBlur) {
      sides = step.size;
    } else if (step.expands) {
      sides = std::nullopt;
    } else if (sides && step.kind == ImageStep::Kind::kResize) {
      sides = resized(step, *sides);
    } else if (sides) {
      sides = padded(step, *sides);
    }
  }
  return sides;
}

std::string describe(Sides sides) {
  return message("height ", sides[kY], " and width ", sides[kX]);
}

}  // namespace batchmill::images
