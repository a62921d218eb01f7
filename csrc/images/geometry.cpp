#include "images/geometry.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace batchmill::images {
namespace {

void count_up(Picks& picks, int32_t length) {
  picks.resize(length);
  std::iota(picks.begin(), picks.end(), 0);
}

int64_t brought_inside(int64_t at, int64_t length, Border padding) {
  if (at >= 0 && at < length) return at;
  if (padding == Border::kConstant) return kOutside;
  if (padding == Border::kEdge || length == 1) return std::clamp<int64_t>(at, 0, length - 1);
  const int64_t edge_twice = padding == Border::kSymmetric ? 1 : 0;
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

// A resize takes the nearest neighbours.
void repick(Picks& picks, const Move& move, Axis axis) {
  if (move.kind == Move::Kind::kResize) {
    // A sum rather than a product, since that is what decides Pillow's ties.
    const int64_t last = std::ssize(picks) - 1;
    const double step = static_cast<double>(picks.size()) / move.sides[axis];
    return pick_again(picks, move.sides[axis], [&, centre = step / 2](int32_t /*i*/) mutable {
      return std::min(static_cast<int64_t>(std::exchange(centre, centre + step)), last);
    });
  }
  if (move.kind == Move::Kind::kFlip) {
    if (move.axis == axis) std::ranges::reverse(picks);
    return;
  }
  pick_again(picks, move.sides[axis], [&, length = std::ssize(picks)](int64_t i) {
    return brought_inside(move.first[axis] + i, length, move.border);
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
  stage.filter = Filter::kBilinear;
  for (const Axis axis : kAxes) {
    Stage::Line& line = stage.lines[axis];
    line.first = 0;
    line.length = line.resized = sides[axis];
    count_up(line.picks, sides[axis]);
  }
}

bool blends(const Move& move) {
  return move.kind == Move::Kind::kResize && move.filter != Filter::kNearest;
}

Box warped(const Box& box, const Warp& back) {
  const double determinant = (back[0] * back[4]) - (back[1] * back[3]);
  Box bounds{Bounds{HUGE_VAL, -HUGE_VAL}, Bounds{HUGE_VAL, -HUGE_VAL}};
  for (size_t corner = 0; corner < 4; ++corner) {
    const double x = box[kX][corner % 2] - back[2];
    const double y = box[kY][corner / 2] - back[5];
    const std::array to{((back[0] * y) - (back[3] * x)) / determinant,
                        ((back[4] * x) - (back[1] * y)) / determinant};
    for (const Axis axis : kAxes)
      bounds[axis] = {std::min(bounds[axis][0], to[axis]), std::max(bounds[axis][1], to[axis])};
  }
  return bounds;
}

bool can_join(const Stage& stage, const Move& move) {
  if (blends(move)) return std::ranges::all_of(stage.lines, is_plain);
  return move.kind != Move::Kind::kCrop || move.fill == stage.fill ||
         std::ranges::none_of(stage.lines, is_padded);
}

}  // namespace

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
    if (blends(move)) stage.filter = move.filter;
    for (const Axis axis : kAxes) {
      if (blends(move)) {
        resize(stage.lines[axis], move.sides[axis]);
      } else {
        repick(stage.lines[axis].picks, move, axis);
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
    for (const Move& move : moves) repick(picks, move, axis);
  }
  return both;
}

Box moved(Box box, Sides sides, std::span<const Move> moves) {
  for (const Move& move : moves) {
    // One that has left the image stays empty.
    if (const bool is_empty = box[kX][0] == box[kX][1] || box[kY][0] == box[kY][1];
        move.kind == Move::Kind::kWarp) {
      box = warped(box, move.warp);
      for (Bounds& ends : box) ends[1] = ends[is_empty ? 0 : 1];
    }
    for (const Axis axis : kAxes) {
      const double length = move.sides[axis];
      if (move.kind == Move::Kind::kFlip && move.axis == axis)
        box[axis] = {length - box[axis][1], length - box[axis][0]};
      for (double& at : box[axis]) {
        if (move.kind == Move::Kind::kResize) at *= length / sides[axis];
        if (move.kind == Move::Kind::kCrop || move.kind == Move::Kind::kWarp)
          at = std::clamp(at - move.first[axis], 0.0, length);
      }
    }
    sides = move.sides;
  }
  return box;
}

}  // namespace batchmill::images
