#pragma once

#include "columns/column.h"

namespace batchmill::tables {

// From a leaf's values as they are stored to those of its column.
struct Conversion {
  enum class Kind : uint8_t { kNumbers, kInt96, kDecimals, kBigEndianDecimals };

  Kind kind = Kind::kNumbers;
  Scalar from = Scalar::kUInt8;  // Of numbers.
  int64_t factor = 1;            // For times that other files have in a finer unit.
  int32_t scale = 0;             // A decimal's digits after the point.
  bool rounds = false;           // Whether a decimal may lose digits.

  bool changes(Scalar to) const { return kind != Kind::kNumbers || from != to || factor != 1; }

  // Appends the values of `stored`, each of `width` bytes, or if that is 0 its strings. Throws
  // SchemaMismatch for one that does not fit.
  void apply(const Column& stored, size_t width, Scalar to, Buffer& out) const;
};

}  // namespace batchmill::tables
