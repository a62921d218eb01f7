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

}  // namespace

void Placement::move(std::span<float, 4> box, BoxFormat format) const {
  using Kind = BoxFormat::Kind;
  const auto slot_of = [&](Axis axis) -> size_t { return (axis == kY) == format.y_first ? 0 : 1; };
  std::array<float, 4> moved{};
  for (const Axis axis : kAxes) {
    const Axis stored = transposed == (axis == kY) ? kX : kY;
    double low = box[slot_of(stored)];
    double high = box[slot_of(stored) + 2];
    if (format.kind == Kind::kCentreAndSize) low -= high / 2;
    if (format.kind != Kind::kCorners) high += low;

    const double unit = format.relative ? before[stored] : 1;
    const double new_unit = format.relative ? after[axis] : 1;
    low = shifts[axis](low * unit) / new_unit;
    high = shifts[axis](high * unit) / new_unit;
    if (shifts[axis].scale < 0) std::swap(low, high);

    if (format.kind != Kind::kCorners) high -= low;
    if (format.kind == Kind::kCentreAndSize) low += high / 2;
    moved[slot_of(axis)] = static_cast<float>(low);
    moved[slot_of(axis) + 2] = static_cast<float>(high);
  }
  std::ranges::copy(moved, box.begin());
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
    fuse(sides, moves, works_[i].stages);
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
  for (Work& work : works_) wanted = joined(wanted, work.resampler.plan(work.stages[0], scale));
  Picture decoded = read_upright(image, wanted, scale);
  const size_t channels = variants_[0].format.channels();
  if (decoded.type.channels != channels) {
    decoded = with_channels(decoded, wanted, channels, converted_);
  }

  for (size_t i = 0; i < works_.size(); ++i) {
    auto& [moves, stages, resampler] = works_[i];
    Picture picture = decoded;
    for (size_t next = 1; next < stages.size(); ++next) {
      Buffer& memory = between_[next % 2];
      const Picture made = blank_picture({{}, stages[next - 1].sides()}, {channels}, memory);
      resampler.run(picture, Format(channels, false), memory.data());
      resampler.plan(stages[next], 1);
      picture = made;
    }
    resampler.run(picture, variants_[i].format, to[i]);
  }
}

void Painter::paint_mask(Decoder& mask, std::span<uint8_t* const> to) {
  if (mask.header().sides != header_.sides) {
    throw SchemaMismatch(message("the mask has ", describe(mask.header().sides),
                                 ", but its image has ", describe(header_.sides)));
  }
  const Sides sides = upright_sides(header_);
  const Picture picture = read_upright(mask, {{}, sides}, 1);
  for (size_t i = 0; i < works_.size(); ++i) {
    pick(picture, nearest_picks(sides, works_[i].moves), to[i]);
  }
}

Placement Painter::placement(size_t variant) const {
  const Work& work = works_[variant];
  return {header_.sides, transposes(header_), shifts_of(upright_sides(header_), work.moves),
          work.stages.back().sides()};
}

}  // namespace batchmill::images
