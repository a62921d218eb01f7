// Members that hold one array of numbers each, as numpy.save writes them.
#pragma once

#include <optional>
#include <vector>

#include "columns/column.h"

namespace batchmill::tar {

struct Npy {
  Scalar scalar;
  bool big_endian;
  bool fortran_order;
  std::vector<uint64_t> shape;
  Bytes values;
};

// Throws CorruptData, or SchemaMismatch if the array holds something other than numbers.
Npy read_npy(Bytes member);

// The array is a row of a dense column, or the items of a list.
void append_npy(Bytes member, const ColumnType& type, bool casts, Column& out);

}  // namespace batchmill::tar
