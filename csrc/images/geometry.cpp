#include "images/geometry.h"

#include <algorithm>
#include <numeric>

namespace batchmill::images {
namespace {

void count_up(Picks& picks, int32_t length) {
  picks.resize(length);
  std::iota(picks.begin(), picks.end(), 0);
}

int64_t brought_inside(int64_t at, int64_t length, Padding padding) {
  if (at >= 0 && at < length) return at;
  if (padding == Padding::kConstant) return kOutside;
  if (padding == Padding::kEdge || length == 1) return std::clamp<int64_t>(at, 0, length - 1);
  const int64_t edge_twice = padding == Padding::kSymmetric ? 1 : 0;
  const int64_t period = 2 * (length - 1 + edge_twice);
  at = ((at % period) + period) % period;
  return at < length ? at : period - edge_twice - at;
}

// Makes new picks of the old ones, which `from(i)` names in ascending order of i.
template <typename From>
void pick_again(Picks& picks, int32_t length, From from) {
  const size_t old = picks.size();
  picks.resize(old + length);
  for (int32_t i = 0; i < length; ++i) {
    const int64_t at = from(i);
    picks[old + i] = at == kOutside ? kOutside : picks[at];
  }
  picks.erase(picks.begin(), picks.begin() + static_cast<ptrdiff_t>(old));
}

void crop_or_flip(Picks& picks, const Move& move, Axis axis) {
  if (move.kind == Move::Kind::kFlip) {
    if (move.axis == axis) std::ranges::reverse(picks);
    return;
  }
  pick_again(picks, move.sides[axis], [&, length = std::ssize(picks)](int64_t i) {
    return brought_inside(move.first[axis] + i, length, move.padding);
  });
}

bool is_padded(const Stage::Line& line) { return std::ranges::count(line.picks, kOutside) > 0; }

// Whether it is a stretch of the input, forwards or backwards.
bool is_plain(const Stage::Line& line) {
  const int32_t step = line.picks.front() <= line.picks.back() ? 1 : -1;
  const auto jumps = [&](int32_t at, int32_t next) { return next != at + step; };
  return line.length == line.resized && !is_padded(line) &&
         std::ranges::adjacent_find(line.picks, jumps) == line.picks.end();
}

void resize(Stage::Line& line, int32_t length) {
  const bool backwards = line.picks.front() > line.picks.back();
  line.first += std::min(line.picks.front(), line.picks.back());
  line.length = static_cast<int32_t>(line.picks.size());
  line.resized = length;
  count_up(line.picks, length);
  if (backwards) std::ranges::reverse(line.picks);
}

void start(Stage& stage, Sides sides) {
  stage.fill = 0;
  for (const Axis axis : kAxes) {
    Stage::Line& line = stage.lines[axis];
    line.first = 0;
    line.length = line.resized = sides[axis];
    count_up(line.picks, sides[axis]);
  }
}

bool can_join(const Stage& stage, const Move& move) {
  if (move.kind == Move::Kind::kResize) return std::ranges::all_of(stage.lines, is_plain);
  return move.kind == Move::Kind::kFlip || move.fill == stage.fill ||
         std::ranges::none_of(stage.lines, is_padded);
}

}  // namespace

bool Stage::resizes() const {
  return std::ranges::any_of(lines, [](const Line& line) { return line.length != line.resized; });
}

Sides Stage::sides() const {
  return {static_cast<int32_t>(lines[kY].picks.size()),
          static_cast<int32_t>(lines[kX].picks.size())};
}

void fuse(Sides sides, std::span<const Move> moves, std::vector<Stage>& stages) {
  stages.resize(1);
  start(stages[0], sides);
  for (const Move& move : moves) {
    if (move.kind == Move::Kind::kResize && move.sides == sides) continue;
    if (!can_join(stages.back(), move)) start(stages.emplace_back(), sides);
    Stage& stage = stages.back();
    if (move.kind == Move::Kind::kCrop) stage.fill = move.fill;
    for (const Axis axis : kAxes) {
      if (move.kind == Move::Kind::kResize) {
        resize(stage.lines[axis], move.sides[axis]);
      } else {
        crop_or_flip(stage.lines[axis].picks, move, axis);
      }
    }
    sides = move.sides;
  }
}

std::array<Picks, 2> nearest_picks(Sides sides, std::span<const Move> moves) {
  std::array<Picks, 2> both;
  for (const Axis axis : kAxes) {
    Picks& picks = both[axis];
    count_up(picks, sides[axis]);
    for (const Move& move : moves) {
      if (move.kind != Move::Kind::kResize) {
        crop_or_flip(picks, move, axis);
        continue;
      }
      // A sum rather than a product, since that is what decides Pillow's ties.
      const int64_t last = std::ssize(picks) - 1;
      const double step = static_cast<double>(picks.size()) / move.sides[axis];
      pick_again(picks, move.sides[axis], [&, centre = step / 2](int32_t /*i*/) mutable {
        return std::min(static_cast<int64_t>(std::exchange(centre, centre + step)), last);
      });
    }
  }
  return both;
}

double Shift::operator()(double at) const { return std::clamp((scale * at) + offset, low, high); }

std::array<Shift, 2> shifts_of(Sides sides, std::span<const Move> moves) {
  std::array<Shift, 2> both;
  for (const Move& move : moves) {
    for (const Axis axis : kAxes) {
      const double length = move.sides[axis];
      Shift next;
      if (move.kind == Move::Kind::kCrop) next = {1, -1.0 * move.first[axis], 0, length};
      if (move.kind == Move::Kind::kResize) next.scale = length / sides[axis];
      if (move.kind == Move::Kind::kFlip && move.axis == axis) next = {-1, length};
      Shift& shift = both[axis];
      const auto [low, high] = std::minmax({next(shift.low), next(shift.high)});
      shift = {next.scale * shift.scale, (next.scale * shift.offset) + next.offset, low, high};
    }
    sides = move.sides;
  }
  return both;
}

}  // namespace batchmill::images
