#include "arrays/box.h"

#include <algorithm>

namespace batchmill {
namespace {

// Some items of a box that lie in one chunk, which is null if it was never written.
struct Piece {
  const Chunk* chunk;
  uint64_t source;  // Of the first item, in the decoded chunk.
  uint64_t target;
  StridedCopy copy;
};

template <typename Visit>
void for_each_piece(const ArrayColumn& column, const Box& box, const Visit& visit) {
  const ArraySpec& spec = column.array->spec();
  const size_t rank = spec.shape.size();
  if (std::ranges::count(box.shape, 0U) > 0) return;
  std::vector<uint64_t> first(rank);
  std::vector<uint64_t> end(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    first[axis] = box.first[axis] / spec.chunk_shape[axis];
    end[axis] = ceil_div(box.first[axis] + box.shape[axis], spec.chunk_shape[axis]);
  }
  for_each_index(first, end, [&](std::span<const uint64_t> at) {
    Piece piece{nullptr, spec.origin + column.slice.item_offset, 0, {column.slice.item_size, {}}};
    uint64_t cell = 0;
    uint64_t cell_stride = 1;
    uint64_t target_stride = column.slice.item_size;
    for (size_t axis = rank; axis-- > 0;) {
      const uint64_t side = spec.chunk_shape[axis];
      const uint64_t from = std::max(box.first[axis], at[axis] * side);
      const uint64_t to = std::min(box.first[axis] + box.shape[axis], (at[axis] + 1) * side);
      piece.source += (from - (at[axis] * side)) * spec.strides[axis];
      piece.target += (from - box.first[axis]) * target_stride;
      piece.copy.enclose({to - from, spec.strides[axis], static_cast<ptrdiff_t>(target_stride)});
      cell += at[axis] * cell_stride;
      cell_stride *= ceil_div(spec.shape[axis], side);
      target_stride *= box.shape[axis];
    }
    piece.chunk = column.array->find(cell);
    visit(std::move(piece));
  });
}

// Calls visit(piece, the bytes that it reaches over) for each step along a piece's widest stride,
// since what lies between those need not be read from a file.
template <typename Visit>
void for_each_stretch(Piece piece, const Visit& visit) {
  auto& loops = piece.copy.loops;
  StridedCopy::Loop widest{1, 0, 0};
  if (const auto found = std::ranges::max_element(loops, {}, &StridedCopy::Loop::source_stride);
      found != loops.end()) {
    widest = *found;
    loops.erase(found);
  }
  uint64_t reach = piece.copy.run;
  for (const auto& loop : loops) reach += (loop.count - 1) * loop.source_stride;
  for (size_t step = 0; step < widest.count; ++step) {
    visit(piece, reach);
    piece.source += widest.source_stride;
    piece.target += widest.target_stride;
  }
}

void copy_piece(const ArrayColumn& column, Piece piece, Inputs& inputs, uint8_t* to) {
  constexpr std::array<uint8_t, 1> kZero{};
  const Array& array = *column.array;
  const ArraySpec& spec = array.spec();
  if (piece.chunk == nullptr) {
    const auto [offset, size] = std::pair(column.slice.item_offset, column.slice.item_size);
    piece.copy.fill(spec.fill.empty() ? kZero : as_bytes(spec.fill).subspan(offset, size),
                    to + piece.target);
  } else if (array.filtered()) {
    piece.copy(&inputs.block(array.block(*piece.chunk))[piece.source], to + piece.target);
  } else if (!spec.file || inputs.maps(*spec.file)) {
    piece.copy(&array.part(*piece.chunk, 0, spec.chunk_size, inputs)[piece.source],
               to + piece.target);
  } else {
    for_each_stretch(std::move(piece), [&](const Piece& stretch, uint64_t reach) {
      stretch.copy(array.part(*stretch.chunk, stretch.source, reach, inputs).data(),
                   to + stretch.target);
    });
  }
}

}  // namespace

void add_needs(const ArrayColumn& column, const Box& box, Needs& needs) {
  const Array& array = *column.array;
  if (!array.filtered() && (!array.spec().file || !needs.wants_extents())) return;
  for_each_piece(column, box, [&](Piece piece) {
    if (piece.chunk == nullptr) return;
    if (array.filtered()) return needs.add(array.block(*piece.chunk));
    for_each_stretch(std::move(piece), [&](const Piece& stretch, uint64_t reach) {
      needs.add(Extent{array.spec().file.get(), stretch.chunk->offset + stretch.source, reach});
    });
  });
}

void append_box(const ArrayColumn& column, const Box& box, Decoding decoding) {
  uint64_t size = column.slice.item_size;
  for (const uint64_t length : box.shape) size *= length;
  Buffer stored;
  uint8_t* const to = (column.decoder ? stored : decoding.out.values).extend(size);
  for_each_piece(column, box, [&](Piece piece) {
    if (decoding.inputs.crowded()) decoding.inputs.release();
    copy_piece(column, std::move(piece), decoding.inputs, to);
  });
  swap_bytes({to, size}, column.swap_width);
  if (column.decoder) column.decoder->append(stored.bytes(), decoding);
}

}  // namespace batchmill
