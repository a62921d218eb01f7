#include "images/effects.h"

#include <numeric>
#include <utility>

#include "order/random.h"

namespace batchmill::images {
namespace {

using Counts = std::array<uint64_t, 256>;
using Values = std::array<uint8_t, 256>;

constexpr Values kSame = [] {
  Values values{};
  std::iota(values.begin(), values.end(), 0);
  return values;
}();

// The least value that is there becomes 0 and the largest 255.
Values stretched(const Counts& counts) {
  const auto is_there = [](uint64_t count) { return count > 0; };
  const auto least = static_cast<double>(std::ranges::find_if(counts, is_there) - counts.begin());
  const auto most = static_cast<double>(counts.rend() -
                                        std::find_if(counts.rbegin(), counts.rend(), is_there) - 1);
  Values values = kSame;
  const double scale = 255 / std::max(most - least, 1.0);
  for (uint8_t& value : values)
    value = most > least
                ? static_cast<uint8_t>(std::clamp((value * scale) - (least * scale), 0.0, 255.0))
                : value;
  return values;
}

// Each value becomes the share of pixels below it, the largest value's left out.
Values equalised(const Counts& counts) {
  const uint64_t largest =
      *std::find_if(counts.rbegin(), counts.rend(), [](uint64_t count) { return count > 0; });
  const uint64_t each = (std::reduce(counts.begin(), counts.end()) - largest) / 255;
  Values values = kSame;
  for (uint64_t value = 0, lower = each / 2; each > 0 && value < 256; lower += counts[value++])
    values[value] = std::min<uint64_t>(lower / each, 255);
  return values;
}

// Those at the ends that round to nothing are left out.
std::vector<int16_t> bell(int32_t size, double sigma) {
  const int32_t radius =
      static_cast<int32_t>(std::min<double>(size / 2, 4 * sigma));  // NOLINT(*-integer-division)
  std::vector<double> shares;
  for (int32_t at = -radius; at <= radius; ++at)
    shares.push_back(std::exp(-0.5 * at * at / sigma / sigma));
  const double unit = (1 << kWeightBits) / std::reduce(shares.begin(), shares.end());
  std::vector<int16_t> weights;
  double sum = 0.5;
  for (const double share : shares) {
    const auto before = static_cast<int32_t>(sum);
    weights.push_back(static_cast<int16_t>(static_cast<int32_t>(sum += share * unit) - before));
  }
  return weights;
}

}  // namespace

uint8_t* Canvas::next(Sides sides) {
  blank_picture({{}, next_sides_ = sides}, {4}, next_);
  return next_.data();
}

void Canvas::take_next(size_t channels) {
  std::swap(present_, next_);
  sides_ = next_sides_;
  channels_ = channels;
  pending_.reset();
  for (uint32_t& pixel : channels == 1 ? pixels() : Pixels()) pixel = (pixel & 255) * 0x01010101;
}

Pixels Canvas::pixels() {
  const Pixels all(reinterpret_cast<uint32_t*>(present_.data()), present_.size() / 4);
  if (const auto table = std::exchange(pending_, std::nullopt)) {
    const auto& [red, green, blue] = *table;
    for (uint32_t& pixel : all)
      pixel = (pixel & 0xff000000) | red[pixel & 255] | (green[(pixel >> 8) & 255] << 8) |
              (blue[(pixel >> 16) & 255] << 16);
  }
  return all;
}

Picture Canvas::picture() {
  return {
      reinterpret_cast<const uint8_t*>(pixels().data()), size_t{4} * sides_[kX], {{}, sides_}, {4}};
}

template <typename Change>
void Canvas::look_up(const Change& change) {
  if (!pending_) pending_ = {kSame, kSame, kSame};
  for (size_t channel = 0; channel < 3; ++channel) {
    for (uint8_t& value : (*pending_)[channel]) value = change(channel, value);
  }
}

void Canvas::apply(const Move& move) {
  const auto factor = static_cast<float>(move.amount);
  switch (move.kind) {
    case Move::Kind::kBrightness:
      return look_up([&](size_t, uint8_t value) { return mix(0, value, factor); });
    case Move::Kind::kContrast: {
      const Pixels all = pixels();
      const auto mean =
          static_cast<int32_t>(((2 * effects_->sum_of_greys(all)) + all.size()) / (2 * all.size()));
      return look_up([&](size_t, uint8_t value) { return mix(mean, value, factor); });
    }
    case Move::Kind::kPosterize:
      return look_up(
          [&](size_t, uint8_t value) { return value & (0xff00 >> static_cast<int>(move.amount)); });
    case Move::Kind::kSolarize:
      return look_up(
          [&](size_t, uint8_t value) { return value < move.amount ? value : 255 - value; });
    case Move::Kind::kSaturation:
      return effects_->saturate(pixels(), factor);
    case Move::Kind::kHue:
      return effects_->turn_hue(pixels(), static_cast<int32_t>(move.amount * 255));
    case Move::Kind::kSharpness:
      return sharpen(factor);
    case Move::Kind::kBlur:
      return blur(move);
    case Move::Kind::kWarp:
      return warp(move);
    case Move::Kind::kErase:
      return erase(move);
    default:
      return level(move.kind);
  }
}

void Canvas::level(Move::Kind kind) {
  std::array<Counts, 3> counts{};
  for (const uint32_t pixel : pixels()) {
    for (size_t channel = 0; channel < 3; ++channel)
      ++counts[channel][(pixel >> (8 * channel)) & 255];
  }
  std::ranges::transform(counts, pending_.emplace().begin(),
                         kind == Move::Kind::kEqualize ? equalised : stretched);
}

void Canvas::sharpen(float factor) {
  const Pixels from = pixels();
  auto* const to = reinterpret_cast<uint32_t*>(next(sides_));
  std::ranges::copy(from, to);
  for (size_t width = sides_[kX], at = width; at + width < from.size(); at += width)
    effects_->sharpen(&from[at], width, factor, to + at);
  take_next(channels_);
}

// The image is mirrored at its edges, and each axis is blended as rows are in a resize.
void Canvas::blur(const Move& move) {
  const std::array weights{bell(move.size[kY], move.amount), bell(move.size[kX], move.amount)};
  const Sides radii{static_cast<int32_t>(weights[kY].size() / 2),
                    static_cast<int32_t>(weights[kX].size() / 2)};
  const Move pad{Move::Kind::kCrop,
                 {sides_[kY] + (2 * radii[kY]), sides_[kX] + (2 * radii[kX])},
                 {-radii[kY], -radii[kX]},
                 Border::kReflect};
  const auto [rows, columns] = nearest_picks(sides_, {&pad, 1});
  const Pixels from = pixels();
  const size_t width = sides_[kX];
  const Picture across = blank_picture({{}, {pad.sides[kY], sides_[kX]}}, {4}, aside_);
  Buffer line(4 * columns.size());
  auto* const padded = reinterpret_cast<uint32_t*>(line.data());
  for (size_t y = 0; y < rows.size(); ++y) {
    const Pixels row = from.subspan(rows[y] * width, width);
    std::ranges::copy(row, padded + radii[kX]);
    for (size_t x = 0, other = columns.size() - 1; std::cmp_less(x, radii[kX]); ++x, --other) {
      padded[x] = row[columns[x]];
      padded[other] = row[columns[other]];
    }
    blends_->blend_rows(line.data(), 4, weights[kX], across.stride,
                        aside_.data() + (y * across.stride));
  }
  blends_->blend_rows(across.data, across.stride, weights[kY], from.size_bytes(), next(sides_));
  take_next(channels_);
}

void Canvas::warp(const Move& move) {
  const bool blends_alpha = channels_ == 4 && move.filter != Filter::kNearest;
  const Picture from = blends_alpha ? premultiplied(picture(), {{}, sides_}, aside_) : picture();
  const Pixels to(reinterpret_cast<uint32_t*>(next(move.sides)),
                  size_t{1} * move.sides[kY] * move.sides[kX]);
  std::ranges::fill(to, move.fill);
  for (int32_t y = 0; y < move.sides[kY]; ++y)
    effects_->warp_row(from, move, y, &to[size_t{1} * y * move.sides[kX]]);
  if (blends_alpha) std::ranges::transform(to, to.begin(), unmultiplied);
  take_next(channels_);
}

void Canvas::erase(const Move& move) {
  const Pixels all = pixels();
  const bool is_noise = move.step->noise[0] != 0;
  uint64_t drawn = 0;
  for (size_t y = move.first[kY]; std::cmp_less(y, move.first[kY] + move.size[kY]); ++y) {
    for (uint32_t& pixel : all.subspan((y * sides_[kX]) + move.first[kX], move.size[kX])) {
      pixel = is_noise ? derive(move.key, drawn++) : move.step->fill;
      if (channels_ == 1) pixel = (pixel & 255) * 0x01010101;
    }
  }
}

void warp_mask(const Picture& from, const Move& move, uint8_t* to) {
  const size_t bytes = from.type.bytes();
  const size_t stride = bytes * move.sides[kX];
  std::memset(to, 0, stride * move.sides[kY]);
  for (int32_t y = 0; y < move.sides[kY]; ++y, to += stride) {
    for_nearest(move, from.region.end, y, [&](int32_t x, int64_t place) {
      std::memcpy(to + (x * bytes), from.data + (place * bytes), bytes);
    });
  }
}

}  // namespace batchmill::images
