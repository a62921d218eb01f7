#pragma once

#include "tables/arrow/batches.h"

namespace batchmill::tables::arrow {

// An array as Arrow's C data interface lays it out.
struct Exported {
  int64_t length;
  int64_t nulls;  // -1 if they were not counted.
  int64_t offset;
  int64_t buffer_count;
  int64_t child_count;
  const void** buffers;
  Exported** children;
  Exported* dictionary;
  void (*release)(Exported*);
  void* private_data;
};

// Appends a record batch, which must live as long as the batches' `owner`.
void add_exported(const Exported& batch, Batches& batches);

}  // namespace batchmill::tables::arrow
