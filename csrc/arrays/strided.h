// Copies between two strided layouts. The caller has checked that both stay inside their buffers.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.h"

namespace batchmill {

// Where one row starts in its chunk, and its number in the batch.
struct RowAddress {
  const uint8_t* source;
  size_t row;
};

// Nested loops that copy `run` bytes at each step.
struct StridedCopy {
  struct Loop {
    size_t count;
    ptrdiff_t source_stride;
    ptrdiff_t target_stride;
    auto operator<=>(const Loop&) const = default;
  };

  size_t run = 0;
  std::vector<Loop> loops;  // innermost first

  // Puts a loop around the others, merged with them where both layouts are contiguous.
  void enclose(Loop loop);

  void operator()(const uint8_t* source, uint8_t* target) const;

  // Copies from each `rows[i].source + offset` to `target + rows[i].row * row_size`.
  void operator()(std::span<const RowAddress> rows, ptrdiff_t offset, uint8_t* target,
                  size_t row_size) const;

  // Writes `item` again and again to the places that a copy would write.
  void fill(Bytes item, uint8_t* target) const;

  auto operator<=>(const StridedCopy&) const = default;
};

// Reverses each unit of `width` bytes.
void swap_bytes(std::span<uint8_t> values, size_t width);

}  // namespace batchmill
