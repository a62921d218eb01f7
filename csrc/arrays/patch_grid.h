// Where patches lie: in their rows, and in the arrays that hold those.
#pragma once

#include <algorithm>
#include <optional>

#include "arrays/box.h"
#include "arrays/patches.h"
#include "order/random.h"

namespace batchmill {

// The boxes of a patching. Immutable.
class PatchGrid {
 public:
  explicit PatchGrid(Patching patching) : plan_(std::move(patching)) {
    for (size_t run = 0; run + 1 < plan_.bounds.size(); ++run) {
      const uint64_t rows = plan_.bounds[run + 1] - plan_.bounds[run];
      firsts_.push_back(firsts_.back() + (rows * boxes(run)));
    }
  }

  struct Patch {
    size_t run;
    uint64_t row;
    uint64_t number;  // In that row.
  };

  const Patching& plan() const { return plan_; }
  size_t rank() const { return plan_.shape.size(); }
  uint64_t size() const { return firsts_.back(); }
  uint64_t length(size_t run, size_t axis) const { return plan_.sizes[(run * rank()) + axis]; }

  uint64_t corners(size_t run, size_t axis) const {
    const uint64_t whole = length(run, axis);
    const uint64_t inside = whole + 1 - std::min(whole + 1, plan_.shape[axis]);
    if (!plan_.covers || inside == 0 || plan_.random)
      return std::max<uint64_t>(inside, plan_.covers ? 1 : 0);
    return std::min(whole, 1 + (ceil_div(inside - 1, plan_.stride[axis]) * plan_.stride[axis]));
  }
  uint64_t boxes_along(size_t run, size_t axis) const {
    return ceil_div(corners(run, axis), plan_.stride[axis]);
  }
  // Of one row, for one index of each axis before `first`.
  uint64_t boxes(size_t run, size_t first = 0) const {
    return first == rank() ? 1 : boxes_along(run, first) * boxes(run, first + 1);
  }

  Patch at(uint64_t patch) const {
    const size_t run = part_of(firsts_, patch);
    const uint64_t each = boxes(run);
    return {run, plan_.bounds[run] + ((patch - firsts_[run]) / each),
            (patch - firsts_[run]) % each};
  }

  uint64_t before(uint64_t row) const {
    if (row == plan_.bounds.back()) return size();
    const size_t run = part_of(plan_.bounds, row);
    return firsts_[run] + ((row - plan_.bounds[run]) * boxes(run));
  }

  // Over the patched axes, as far as it lies inside its row. Without a key, all that a random one
  // may cover.
  Box box(const Patch& patch, std::optional<uint64_t> key) const {
    Box box{plan_.shape, plan_.shape};
    for (uint64_t axis = rank(), rest = patch.number; axis-- > 0;) {
      const uint64_t count = boxes_along(patch.run, axis);
      const uint64_t index = std::exchange(rest, rest / count) % count;
      box.first[axis] = index * plan_.stride[axis];
      if (!plan_.random) continue;
      box.first[axis] = scaled(index, corners(patch.run, axis), count);
      const uint64_t cell = scaled(index + 1, corners(patch.run, axis), count) - box.first[axis];
      box.first[axis] += key ? below(cell, derive(*key, axis)) : 0;
      box.shape[axis] += key ? 0 : cell - 1;
    }
    for (size_t axis = 0; axis < rank(); ++axis) {
      box.shape[axis] = std::min(box.shape[axis], length(patch.run, axis) - box.first[axis]);
    }
    return box;
  }

 private:
  Patching plan_;
  std::vector<uint64_t> firsts_{0};  // The first patch of each run, and then the total.
};

// A row of an array.
struct FoundRow {
  const ArrayColumn& column;
  uint64_t row;

  const Array& array() const { return *column.array; }

  // With the row before the patched axes, and all of those after them.
  Box widened(Box box) const {
    const auto& shape = array().spec().shape;
    box.first.insert(box.first.begin(), row);
    box.shape.insert(box.shape.begin(), 1);
    box.first.resize(shape.size());
    box.shape.insert(box.shape.end(), shape.begin() + std::ssize(box.shape), shape.end());
    return box;
  }

  // What reading it decodes.
  double bytes() const {
    if (!array().filtered()) return static_cast<double>(column.slice.bytes());
    return static_cast<double>(array().cells_in_row() * array().spec().chunk_size);
  }
};

inline FoundRow find(const Located& located, uint64_t row) {
  const size_t run = part_of(located.bounds, row);
  return {located.arrays[located.numbers[run]], located.firsts[run] + row - located.bounds[run]};
}

// Blocks of consecutive patches that share chunks, for located columns. Its sizes are estimates.
Layout layout_of(const PatchGrid& grid, std::span<const Located> located);

}  // namespace batchmill
