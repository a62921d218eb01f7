#include "images/painter.h"

#include <algorithm>

#include "order/random.h"

namespace batchmill::images {
namespace {

// An EXIF orientation is undone by a transposition, and then by flips.
bool transposes(const Header& header) { return header.orientation >= 5; }

bool flips(const Header& header, Axis axis) {
  const int place = (header.orientation - 1) % 4;
  return axis == kY ? place >= 2 : place == 1 || place == 2;
}

Region joined(Region a, Region b) {
  for (const Axis axis : kAxes) {
    a.first[axis] = std::min(a.first[axis], b.first[axis]);
    a.end[axis] = std::max(a.end[axis], b.end[axis]);
  }
  return a;
}

using Moves = std::span<const Move>;

// Takes those at the front that `belongs` is true of.
template <typename Belongs>
Moves take_while(Moves& moves, const Belongs& belongs) {
  return take_first(moves, std::ranges::find_if_not(moves, belongs) - moves.begin());
}

void write(const Picture& canvas, const Format& format, uint8_t* to) {
  const auto [height, width] = canvas.region.end;
  for (int32_t y = 0; y < height; ++y) {
    format.write({reinterpret_cast<const uint32_t*>(canvas.at(y, 0)), static_cast<size_t>(width)},
                 y, height, kernels(), to);
  }
}

bool erases_result(const Move& move) {
  return move.kind == Move::Kind::kErase && move.step->is_last;
}

}  // namespace

void Painter::move_box(size_t variant, std::span<float, 4> box, BoxFormat format) const {
  using Kind = BoxFormat::Kind;
  const auto slot_of = [&](Axis axis) -> size_t { return (axis == kY) == format.y_first ? 0 : 1; };
  Box upright{};
  for (const Axis axis : kAxes) {
    const Axis stored = transposes(header_) == (axis == kY) ? kX : kY;
    double low = box[slot_of(stored)];
    double high = box[slot_of(stored) + 2];
    if (format.kind == Kind::kCentreAndSize) low -= high / 2;
    if (format.kind != Kind::kCorners) high += low;
    const double unit = format.relative ? header_.sides[stored] : 1;
    upright[axis] = {low * unit, high * unit};
  }
  const Box after = moved(upright, upright_sides(header_), works_[variant].moves);
  for (const Axis axis : kAxes) {
    const double unit = format.relative ? sides(variant)[axis] : 1;
    double low = after[axis][0] / unit;
    double high = after[axis][1] / unit;
    if (format.kind != Kind::kCorners) high -= low;
    if (format.kind == Kind::kCentreAndSize) low += high / 2;
    box[slot_of(axis)] = static_cast<float>(low);
    box[slot_of(axis) + 2] = static_cast<float>(high);
  }
}

Sides Painter::sides(size_t variant) const {
  return works_[variant].moves.empty() ? upright_sides(header_)
                                       : works_[variant].moves.back().sides;
}

bool Painter::has_effects(std::span<const Variant> variants) {
  const auto is_effect = [](const ImageStep& step) { return step.kind > ImageStep::Kind::kPad; };
  return std::ranges::any_of(
      variants, [&](const Variant& each) { return std::ranges::any_of(each.steps, is_effect); });
}

Sides upright_sides(const Header& header) {
  return transposes(header) ? Sides{header.sides[kX], header.sides[kY]} : header.sides;
}

Painter::Painter(std::span<const Variant> variants, uint64_t max_pixels, bool fast)
    : variants_(variants), max_pixels_(max_pixels), fast_(fast), works_(variants.size()) {}

void Painter::draw(const Header& header, uint64_t key) {
  header_ = header;
  const Sides sides = upright_sides(header);
  for (size_t i = 0; i < works_.size(); ++i) {
    std::vector<Move>& moves = works_[i].moves;
    moves.clear();
    for (const Axis axis : kAxes) {
      if (!flips(header, axis)) continue;
      moves.push_back({.kind = Move::Kind::kFlip, .sides = sides, .axis = axis});
    }
    draw_moves(variants_[i].steps, sides, derive(key, variants_[i].salt), max_pixels_, moves);
    Moves rest = moves;
    fuse(sides, take_while(rest, &Move::is_separable), works_[i].stages);
  }
}

int Painter::reduction() const {
  int reduction = fast_ ? header_.most_reduction : 1;
  for (const Work& work : works_) {
    for (const Stage::Line& line : work.stages[0].lines) {
      while (reduction > 1 && line.length / reduction < line.resized) reduction /= 2;
    }
  }
  return reduction;
}

Picture Painter::read_upright(Decoder& decoder, Region wanted, int reduction) {
  if (!transposes(header_)) return decoder.read(wanted, reduction, decoded_);
  wanted = wanted.transposed();
  return transposed(decoder.read(wanted, reduction, decoded_), wanted, turned_);
}

void Painter::paint(Decoder& image, std::span<uint8_t* const> to) {
  const int scale = reduction();
  Region wanted{upright_sides(header_), {}};
  const Format& first = variants_[0].format;
  for (Work& work : works_)
    wanted = joined(wanted, work.resampler.plan(work.stages[0], scale, first.is_wide()));
  Picture decoded = read_upright(image, wanted, scale);
  if (decoded.type.value_bytes == 1 && decoded.type.channels != first.channels()) {
    decoded = with_channels(decoded, wanted, first.channels(), converted_);
  }
  if (first.is_wide() && decoded.type.value_bytes == 1)
    decoded = widened(decoded, wanted, widened_);
  for (size_t i = 0; i < works_.size(); ++i) {
    (this->*(first.is_wide() ? &Painter::paint_wide : &Painter::paint_variant))(
        works_[i], decoded, variants_[i].format, to[i]);
    for (const Move& move : works_[i].moves) {
      if (erases_result(move)) variants_[i].format.erase(move, to[i]);
    }
  }
}

// Each run of separable moves is one pass or a few, and the others are made on the canvas.
void Painter::paint_variant(Work& work, Picture picture, const Format& format, uint8_t* to) {
  Moves all = work.moves;
  Moves rest = take_while(all, std::not_fn(erases_result));
  take_while(rest, &Move::is_separable);
  const bool has_alpha = format.channels() == 4;
  for (size_t stage = 0; stage + 1 < work.stages.size() || !rest.empty();
       work.resampler.plan(work.stages[stage], 1)) {
    work.resampler.run(picture, has_alpha, Format(4, false),
                       canvas_.next(work.stages[stage].sides()));
    canvas_.take_next(format.channels());
    if (++stage == work.stages.size()) {
      for (const Move& move : take_while(rest, std::not_fn(&Move::is_separable)))
        canvas_.apply(move);
      if (rest.empty()) return write(canvas_.picture(), format, to);
      fuse(canvas_.picture().region.end, take_while(rest, &Move::is_separable), work.stages);
      stage = 0;
    }
    picture = canvas_.picture();
  }
  work.resampler.run(picture, has_alpha, format, to);
}

void Painter::paint_wide(Work& work, Picture picture, const Format& format, uint8_t* to) {
  for (size_t next = 1; next < work.stages.size(); ++next) {
    Buffer& memory = between_[next % 2];
    const Picture made = blank_picture({{}, work.stages[next - 1].sides()}, {1, 2}, memory);
    work.resampler.run_wide(std::exchange(picture, made), Format::wide(0, 1, Scalar::kUInt16),
                            memory.data());
    work.resampler.plan(work.stages[next], 1, true);
  }
  work.resampler.run_wide(picture, format, to);
}

void Painter::paint_mask(Decoder& mask, std::span<uint8_t* const> to) {
  if (mask.header().sides != header_.sides) {
    throw SchemaMismatch(message("the mask has ", describe(mask.header().sides),
                                 ", but its image has ", describe(header_.sides)));
  }
  const Sides sides = upright_sides(header_);
  const Picture picture = read_upright(mask, {{}, sides}, 1);
  for (size_t i = 0; i < works_.size(); ++i) {
    std::vector<Move> moves = works_[i].moves;
    std::erase_if(moves, [](const Move& move) { return move.kind > Move::Kind::kWarp; });
    Moves rest = moves;
    for (Picture from = picture;;) {
      const auto picks = nearest_picks(from.region.end, take_while(rest, &Move::is_separable));
      if (rest.empty()) {
        pick(from, picks, to[i]);
        break;
      }
      const Picture picked = blank_picture(
          {{}, {static_cast<int32_t>(picks[kY].size()), static_cast<int32_t>(picks[kX].size())}},
          from.type, between_[0]);
      pick(from, picks, between_[0].data());
      from = blank_picture({{}, rest[0].sides}, from.type, between_[1]);
      warp_mask(picked, take_first(rest, 1)[0], between_[1].data());
    }
  }
}

}  // namespace batchmill::images
