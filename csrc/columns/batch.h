#pragma once

#include <cstdint>
#include <vector>

#include "columns/column.h"

namespace batchmill {

// The columns of one batch, from being filled to being handed over. One thread at a time uses it.
class Batch {
 public:
  // How many bytes of values each column of an earlier batch had.
  using Sizes = std::vector<size_t>;

  Batch() = default;
  // The schema must outlive the batch.
  Batch(const Schema& schema, uint64_t rows);

  // Makes room for its rows, going by `expected` (if not empty) where their size can vary.
  void reserve(const Sizes& expected, bool pinned = false);

  // For a caller who caught std::bad_alloc while making it. Names its largest column.
  [[noreturn]] void throw_out_of_memory() const;

  Columns columns() { return columns_; }

  // Ends the filling: every level has its offsets, and columns with a `pad` are padded.
  void finish();

  // Fetches the start of each buffer from the cache of the core that filled it. Freeing writes
  // there.
  void prefetch() const;

  uint64_t rows() const { return rows_; }
  uint64_t bytes() const;
  Sizes sizes() const;

  // After `finish`: a column's levels of offsets, and the shape of its values.
  size_t depth(size_t column) const;
  std::vector<uint64_t> shape(size_t column) const;
  const ColumnType& type(size_t column) const { return (*schema_)[column]; }

 private:
  // The leading ones of a column's values.
  struct Axes {
    uint64_t items = 0;
    uint64_t padded_to = 0;
  };

  const Schema* schema_ = nullptr;
  uint64_t rows_ = 0;
  std::vector<Column> columns_;
  std::vector<Axes> axes_;
};

// What so many rows take in the columns of one shape.
uint64_t dense_bytes(const Schema& schema, uint64_t rows);

// Writes `count` copies of `value`.
void repeat_value(Bytes value, uint64_t count, uint8_t* to);

}  // namespace batchmill
