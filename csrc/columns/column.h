#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "columns/scalar.h"
#include "memory/buffer.h"

namespace batchmill {

// The most levels of lists in a column: windows of steps of lists of byte strings.
inline constexpr size_t kMaxDepth = 4;

// A column's rows are `depth` levels of lists around items, and an item is a dense array.
//
//   Fixed("float32", (3,))      depth 0, shape {3}
//   VarLen("int64")             depth 1
//   Fixed("bytes")              depth 1, kUInt8, is_bytes
//   Sequence(VarLen("bytes"))   depth 3, kUInt8, is_bytes
struct ColumnType {
  std::string name;
  Scalar scalar = Scalar::kUInt8;
  std::vector<uint64_t> shape;
  size_t depth = 0;
  // The innermost lists are byte strings.
  bool is_bytes = false;
  // One value, or empty. With it, a finished batch has its innermost lists padded to the longest.
  std::string pad;
  // Its axes of length 0, such as the height and the width of images, each batch finds anew.
  bool is_open = false;

  uint64_t item_values() const;
  uint64_t item_bytes() const { return item_values() * size_of(scalar); }
};

using Schema = std::vector<ColumnType>;

// Rows being appended. It owns its memory and never points into a file.
//
// Levels count from the inside: offsets[0] cuts the items into lists, offsets[1] cuts those lists
// into lists, and so on. A view can thus add a level around the ones that its source writes.
struct Column {
  Buffer values;
  std::array<Buffer, kMaxDepth> offsets;  // int64. Each starts with 0, unless it is empty.
  // If false, only the offsets will be read, and a source may spare itself the values.
  bool wants_values = true;
  // Of an open column: those lengths once a row has told them, and how many blank rows wait.
  std::vector<uint64_t> sides;
  uint64_t unsized_rows = 0;

  // Ends a list at `level`, which holds the last `length` items or lists of the level below.
  [[gnu::always_inline]] void end_list(size_t level, uint64_t length) {
    Buffer& ends = offsets[level];
    if (ends.size() == 0) ends.push<int64_t>(0);
    ends.push(ends.as<int64_t>().back() + static_cast<int64_t>(length));
  }

  // Appends rows [first, first + count) of another column of this type.
  void append_rows(const ColumnType& type, const Column& from, uint64_t first, uint64_t count);

  void clear();
};

using Columns = std::span<Column>;

// Whether levels of offsets that came from outside, innermost first, cut no more than `items` items
// into exactly `rows` rows.
bool offsets_fit(std::span<const std::span<const int64_t>> levels, uint64_t items, uint64_t rows);

}  // namespace batchmill
