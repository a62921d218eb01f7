#include "arrays/recipe.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace batchmill {
namespace {

// Past this the hardware's own prefetching has caught on.
constexpr size_t kMaxPrefetchedLines = 12;

void check(const ArraySpec& array, const Slice& slice) {
  const size_t rank = array.shape.size() - 1;
  bool sound = slice.start.size() == rank && slice.shape.size() == rank &&
               inside(slice.item_offset, slice.item_size, array.item_size);
  for (size_t axis = 0; sound && axis < rank; ++axis) {
    sound = inside(slice.start[axis], slice.shape[axis], array.shape[axis + 1]);
  }
  if (!sound) throw std::invalid_argument("a column lies outside its array");
}

// Cuts the slice where chunks end, from the last axis outwards. `move` covers the axes after
// `axis`, which span `target_stride` bytes of the column and `cell_stride` cells.
void cut(const ArraySpec& array, const Slice& slice, size_t axis, const Move& move, uint64_t cell,
         uint64_t cell_stride, uint64_t target_stride, std::map<uint64_t, Lane>& lanes) {
  if (axis == 0) {
    lanes.try_emplace(cell, Lane{cell, {}, {}}).first->second.moves.push_back(move);
    return;
  }
  const uint64_t side = array.chunk_shape[axis];
  const uint64_t start = slice.start[axis - 1];
  const uint64_t shape = slice.shape[axis - 1];
  for (uint64_t done = 0; done < shape;) {
    const uint64_t in_chunk = (start + done) % side;
    const uint64_t count = std::min(side - in_chunk, shape - done);
    Move piece = move;
    piece.source += static_cast<ptrdiff_t>(in_chunk) * array.strides[axis];
    piece.target += done * target_stride;
    piece.copy.enclose({count, array.strides[axis], static_cast<ptrdiff_t>(target_stride)});
    cut(array, slice, axis - 1, piece, cell + ((start + done) / side * cell_stride),
        cell_stride * ceil_div(array.shape[axis], side), target_stride * shape, lanes);
    done += count;
  }
}

// Whether `next` goes on where `move` ends, in the chunk and in the output.
bool continues(const Move& move, const Move& next) {
  return next.output == move.output && next.cast == move.cast &&
         next.source == move.source + static_cast<ptrdiff_t>(move.copy.run) &&
         next.target == move.target + move.cast.cast_size(move.copy.run);
}

// Neighbours in a table that are neighbours in a stack become one move. Only a stack gives an
// output several moves in a lane, and those have no loops.
std::vector<Move> joined(std::vector<Move> moves) {
  std::ranges::sort(moves, {},
                    [](const Move& move) { return std::pair(move.output, move.target); });
  std::vector<Move> fewer;
  for (Move& move : moves) {
    if (!fewer.empty() && continues(fewer.back(), move)) {
      fewer.back().copy.run += move.copy.run;
    } else {
      fewer.push_back(std::move(move));
    }
  }
  return fewer;
}

// The bytes that a move reads first, as far as they lie close together.
std::pair<ptrdiff_t, ptrdiff_t> first_stretch(const Move& move) {
  auto size = static_cast<ptrdiff_t>(move.copy.run);
  for (const auto& loop : move.copy.loops) {
    if (loop.source_stride < 0 || loop.source_stride > size + ptrdiff_t{kCacheLine}) break;
    size += static_cast<ptrdiff_t>(loop.count - 1) * loop.source_stride;
  }
  return {move.source, move.source + size};
}

std::vector<ptrdiff_t> first_lines(const std::vector<Move>& moves) {
  constexpr auto kLine = ptrdiff_t{kCacheLine};
  std::vector<std::pair<ptrdiff_t, ptrdiff_t>> stretches(moves.size());
  std::ranges::transform(moves, stretches.begin(), first_stretch);
  std::ranges::sort(stretches);

  std::vector<ptrdiff_t> lines;
  for (size_t i = 0; i < stretches.size() && lines.size() < kMaxPrefetchedLines;) {
    auto [at, end] = stretches[i];
    for (; i < stretches.size() && stretches[i].first < end + kLine; ++i) {
      end = std::max(end, stretches[i].second);
    }
    const bool may_straddle = end - at > ptrdiff_t{sizeof(uint64_t)};
    for (; at < end && lines.size() < kMaxPrefetchedLines; at += kLine) lines.push_back(at);
    if (may_straddle && at >= end) lines.push_back(end - 1);
  }
  return lines;
}

}  // namespace

uint64_t Slice::items() const {
  return std::accumulate(shape.begin(), shape.end(), uint64_t{1}, std::multiplies());
}

Recipe make_recipe(const Array& array, std::span<const PlacedSlice> columns) {
  const ArraySpec& spec = array.spec();
  std::map<uint64_t, Lane> lanes;
  for (const auto& [slice, placement] : columns) {
    check(spec, *slice);
    if (array.rows() == 0 || slice->bytes() == 0) continue;
    const Move item{.output = placement.output,
                    .source = static_cast<ptrdiff_t>(slice->item_offset),
                    .target = placement.offset,
                    .copy = {slice->item_size, {}},
                    .cast = placement.cast,
                    .item_offset = slice->item_offset,
                    .item_size = slice->item_size};
    cut(spec, *slice, spec.shape.size() - 1, item, 0, 1, slice->item_size, lanes);
  }

  Recipe recipe{{}, spec.strides[0], false};
  for (auto& [cell, lane] : lanes) {
    lane.moves = joined(std::move(lane.moves));
    lane.lines = first_lines(lane.moves);
    recipe.lanes.push_back(std::move(lane));
  }
  if (recipe.lanes.size() == 1 && recipe.lanes[0].moves.size() == 1) {
    const Move& move = recipe.lanes[0].moves[0];
    recipe.dense = !move.cast && move.copy.run == columns[0].placement.row_size &&
                   std::cmp_equal(move.copy.run, recipe.row_stride);
  }
  return recipe;
}

}  // namespace batchmill
