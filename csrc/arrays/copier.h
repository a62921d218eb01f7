#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "arrays/recipe.h"
#include "memory/streaming.h"

namespace batchmill {

// Where an output's rows go.
struct Target {
  uint8_t* data;
  size_t row_size;
  size_t size;  // Of all rows.
};

// A lane's moves, bound to the outputs of one batch. Both must outlive it.
class Copier {
 public:
  Copier(const Lane& lane, std::span<const Target> targets) : lane_(lane), targets_(targets) {}

  [[gnu::always_inline]] void prefetch(const uint8_t* row) const {
    for (const ptrdiff_t line : lane_.lines) __builtin_prefetch(row + line);
  }

  void copy(std::span<const RowAddress> rows) const {
    for (const Move& move : lane_.moves) {
      const auto [data, row_size, size] = targets_[move.output];
      if (move.cast) {
        move.cast(rows, move.source, move.copy.run, data + move.target, row_size);
      } else if (is_worth_streaming(move.copy.run, size) && move.copy.loops.empty()) {
        for (const auto [source, row] : rows) {
          copy_streaming(data + (row * row_size) + move.target,
                         {source + move.source, move.copy.run});
        }
      } else {
        move.copy(rows, move.source, data + move.target, row_size);
      }
    }
  }

  // For consecutive rows of a dense recipe.
  void copy_dense(const uint8_t* first_row, Range rows) const {
    const Move& move = lane_.moves[0];
    const auto [data, row_size, size] = targets_[move.output];
    const Bytes from(first_row + move.source, rows.count * row_size);
    if (is_worth_streaming(from.size(), size)) {
      copy_streaming(data + (rows.first * row_size), from);
    } else {
      std::memcpy(data + (rows.first * row_size), from.data(), from.size());
    }
  }

  // For rows of the batch whose chunk was never written.
  void fill(const Array& array, Range rows) const {
    constexpr std::array<uint8_t, 1> kZero{};
    const Bytes fill = as_bytes(array.spec().fill);
    for (const Move& move : lane_.moves) {
      const Bytes item = fill.empty() ? kZero : fill.subspan(move.item_offset, move.item_size);
      const Target& to = targets_[move.output];
      for (uint64_t row = rows.first; row < rows.end(); ++row) {
        move.copy.fill(item, to.data + (row * to.row_size) + move.target);
      }
    }
  }

 private:
  const Lane& lane_;
  std::span<const Target> targets_;
};

}  // namespace batchmill
