#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "arrays/strided.h"
#include "columns/scalar.h"

namespace batchmill {

// A cast that is done while rows are gathered. It gives what its plain twin, `cast`, gives.
class RowCast {
 public:
  // Whether there is one: to float32, float64 or int64, and only if no value can fail to fit.
  static bool exists(Scalar from, Scalar to) { return kernel_for(from, to) != nullptr; }

  // False as a bool if the types are the same.
  RowCast(Scalar from, Scalar to)
      : from_(from), to_(to), kernel_(from == to ? nullptr : kernel_for(from, to)) {}

  explicit operator bool() const { return kernel_ != nullptr; }

  // What `size` stored bytes come to.
  size_t cast_size(size_t size) const { return size / size_of(from_) * size_of(to_); }

  // Casts `size` bytes from each `rows[i].source + offset` to `target + rows[i].row * row_size`.
  void operator()(std::span<const RowAddress> rows, ptrdiff_t offset, size_t size, uint8_t* target,
                  size_t row_size) const {
    kernel_(rows, offset, size, target, row_size);
  }

  bool operator==(const RowCast& other) const { return (*this <=> other) == 0; }
  std::strong_ordering operator<=>(const RowCast& other) const {
    return std::pair(from_, to_) <=> std::pair(other.from_, other.to_);
  }

 private:
  using Kernel = void (*)(std::span<const RowAddress>, ptrdiff_t, size_t, uint8_t*, size_t);
  static Kernel kernel_for(Scalar from, Scalar to);

  Scalar from_;
  Scalar to_;
  Kernel kernel_;
};

}  // namespace batchmill
