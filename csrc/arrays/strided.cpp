#include "arrays/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "columns/batch.h"

namespace batchmill {
namespace {

using Loop = StridedCopy::Loop;

// `kRun` is the length of a run if that is known when compiling, or else zero.
template <size_t kRun>
void copy_plane(Loop inner, Loop outer, size_t run, const uint8_t* source, uint8_t* target) {
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(outer.count); ++i) {
    const uint8_t* const from = source + i * outer.source_stride;
    uint8_t* const to = target + i * outer.target_stride;
#pragma GCC unroll 4
    for (ptrdiff_t j = 0; j < static_cast<ptrdiff_t>(inner.count); ++j) {
      std::memcpy(to + j * inner.target_stride, from + j * inner.source_stride,
                  kRun != 0 ? kRun : run);
    }
  }
}

template <size_t kRun>
void copy_nested(std::span<const Loop> loops, size_t run, const uint8_t* source, uint8_t* target) {
  if (loops.size() <= 2) {
    const Loop outer = loops.size() == 2 ? loops[1] : Loop{1, 0, 0};
    return copy_plane<kRun>(loops[0], outer, run, source, target);
  }
  const Loop outer = loops.back();
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(outer.count); ++i) {
    copy_nested<kRun>(loops.first(loops.size() - 1), run, source + i * outer.source_stride,
                      target + i * outer.target_stride);
  }
}

template <size_t kRun>
void copy_rows(const StridedCopy& copy, std::span<const RowAddress> rows, ptrdiff_t offset,
               uint8_t* target, size_t row_size) {
  const size_t run = kRun != 0 ? kRun : copy.run;
  if (copy.loops.empty()) {
    for (const auto [source, row] : rows)
      std::memcpy(target + row * row_size, source + offset, run);
    return;
  }
  for (const auto [source, row] : rows) {
    copy_nested<kRun>(copy.loops, run, source + offset, target + row * row_size);
  }
}

void fill_nested(std::span<const Loop> loops, size_t run, Bytes item, uint8_t* target) {
  if (loops.empty()) return repeat_value(item, run / item.size(), target);
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(loops.back().count); ++i) {
    fill_nested(loops.first(loops.size() - 1), run, item, target + i * loops.back().target_stride);
  }
}

template <typename Unit>
void swap_units(std::span<uint8_t> values, Unit (*swap)(Unit)) {
  for (size_t at = 0; at + sizeof(Unit) <= values.size(); at += sizeof(Unit)) {
    Unit unit = 0;
    std::memcpy(&unit, &values[at], sizeof unit);
    unit = swap(unit);
    std::memcpy(&values[at], &unit, sizeof unit);
  }
}

}  // namespace

void StridedCopy::enclose(Loop loop) {
  if (loop.count == 1) return;
  if (loops.empty()) {
    const auto size = static_cast<ptrdiff_t>(run);
    if (loop.source_stride == size && loop.target_stride == size) {
      run *= loop.count;
      return;
    }
  } else {
    Loop& inner = loops.back();
    const auto count = static_cast<ptrdiff_t>(inner.count);
    if (loop.source_stride == inner.source_stride * count &&
        loop.target_stride == inner.target_stride * count) {
      inner.count *= loop.count;
      return;
    }
  }
  loops.push_back(loop);
}

void StridedCopy::operator()(const uint8_t* source, uint8_t* target) const {
  (*this)(std::array{RowAddress{source, 0}}, 0, target, 0);
}

void StridedCopy::operator()(std::span<const RowAddress> rows, ptrdiff_t offset, uint8_t* target,
                             size_t row_size) const {
  switch (run) {
    case 1:
      return copy_rows<1>(*this, rows, offset, target, row_size);
    case 2:
      return copy_rows<2>(*this, rows, offset, target, row_size);
    case 4:
      return copy_rows<4>(*this, rows, offset, target, row_size);
    case 8:
      return copy_rows<8>(*this, rows, offset, target, row_size);
    case 16:
      return copy_rows<16>(*this, rows, offset, target, row_size);
    default:
      return copy_rows<0>(*this, rows, offset, target, row_size);
  }
}

void StridedCopy::fill(Bytes item, uint8_t* target) const { fill_nested(loops, run, item, target); }

void swap_bytes(std::span<uint8_t> values, size_t width) {
  if (width == 2)
    return swap_units<uint16_t>(values, [](uint16_t x) { return __builtin_bswap16(x); });
  if (width == 4)
    return swap_units<uint32_t>(values, [](uint32_t x) { return __builtin_bswap32(x); });
  if (width == 8)
    return swap_units<uint64_t>(values, [](uint64_t x) { return __builtin_bswap64(x); });
  for (size_t at = 0; width > 1 && at + width <= values.size(); at += width) {
    std::ranges::reverse(values.subspan(at, width));
  }
}

}  // namespace batchmill
