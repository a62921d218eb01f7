#include "images/steps.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "order/random.h"

namespace batchmill::images {
namespace {

constexpr double kLongestSide = 1 << 30;

// Python's round, which torchvision's sizes and places go through.
int32_t rounded(double value) {
  return static_cast<int32_t>(std::min(std::nearbyint(value), kLongestSide));
}

Sides resized(const Step& step, Sides sides) {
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

class Drawing {
 public:
  Drawing(Sides sides, uint64_t max_pixels, std::vector<Move>& moves)
      : sides_(sides), max_pixels_(max_pixels), moves_(moves) {}

  void draw(const Step& step, uint64_t key) {
    key_ = key;
    drawn_ = 0;
    switch (step.kind) {
      case Step::Kind::kResize:
        return add({Move::Kind::kResize, resized(step, sides_)});
      case Step::Kind::kCenterCrop:
        return add({Move::Kind::kCrop, step.size, centred(step.size)});
      case Step::Kind::kRandomCrop:
        return crop(step);
      case Step::Kind::kRandomResizedCrop:
        add(part(step));
        return add({Move::Kind::kResize, step.size});
      case Step::Kind::kFlip:
        if (uniform(0, 1) >= step.chance) return;
        return add({.kind = Move::Kind::kFlip, .sides = sides_, .axis = step.axis});
    }
  }

 private:
  double uniform(double low, double high) {
    return low + ((high - low) * 0x1p-53 * static_cast<double>(derive(key_, drawn_++) >> 11));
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

  void crop(const Step& step) {
    Move pad{Move::Kind::kCrop, {}, {}, step.padding, step.fill};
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
    // Padding and cropping are one move, since either pads as far as it sticks out.
    const Sides unpadded = std::exchange(sides_, pad.sides);
    const Sides first = anywhere(step.size);
    sides_ = unpadded;
    add({pad.kind,
         step.size,
         {pad.first[kY] + first[kY], pad.first[kX] + first[kX]},
         pad.padding,
         pad.fill});
  }

  Move part(const Step& step) {
    constexpr int kTries = 10;
    const double height = sides_[kY];
    const double width = sides_[kX];
    const auto [least, most] = step.ratio;
    for (int tried = 0; tried < kTries; ++tried) {
      const double area = height * width * uniform(step.scale[0], step.scale[1]);
      const double ratio = std::exp(uniform(std::log(least), std::log(most)));
      const Sides size{rounded(std::sqrt(area / ratio)), rounded(std::sqrt(area * ratio))};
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

void draw_moves(std::span<const Step> steps, Sides sides, uint64_t key, uint64_t max_pixels,
                std::vector<Move>& moves) {
  Drawing drawing(sides, max_pixels, moves);
  for (size_t i = 0; i < steps.size(); ++i) drawing.draw(steps[i], derive(key, i));
}

std::optional<Sides> sides_after(std::span<const Step> steps, std::optional<Sides> sides) {
  for (const Step& step : steps) {
    if (step.size[kY] > 0) {
      sides = step.size;
    } else if (step.kind == Step::Kind::kResize && sides) {
      sides = resized(step, *sides);
    }
  }
  return sides;
}

std::string describe(Sides sides) {
  return message("height ", sides[kY], " and width ", sides[kX]);
}

}  // namespace batchmill::images
