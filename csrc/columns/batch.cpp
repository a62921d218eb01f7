#include "columns/batch.h"

#include <algorithm>
#include <new>

namespace batchmill {
namespace {

size_t checked_product(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw std::bad_alloc();
  return product;
}

// Turns the innermost lists into an axis, and gives its length.
uint64_t pad_to_longest(const ColumnType& type, Column& column) {
  const auto ends = column.offsets[0].as<int64_t>();
  const size_t lists = ends.size() - 1;
  const size_t width = type.pad.size();
  uint64_t longest = 0;
  for (size_t i = 0; i < lists; ++i) longest = std::max<uint64_t>(longest, ends[i + 1] - ends[i]);

  Buffer dense(checked_product(lists, longest * width));
  for (size_t i = 0; i < lists; ++i) {
    const uint64_t length = ends[i + 1] - ends[i];
    uint8_t* const row = dense.data() + (i * longest * width);
    std::memcpy(row, column.values.data() + (ends[i] * width), length * width);
    repeat_value(as_bytes(type.pad), longest - length, row + (length * width));
  }
  column.values = std::move(dense);
  column.offsets[0].truncate(0);
  std::rotate(column.offsets.begin(), column.offsets.begin() + 1, column.offsets.end());
  return longest;
}

}  // namespace

Batch::Batch(const Schema& schema, uint64_t rows, const Sizes& expected)
    : schema_(&schema), rows_(rows), columns_(schema.size()), padded_to_(schema.size()) {
  for (size_t i = 0; i < schema.size(); ++i) {
    const ColumnType& type = schema[i];
    if (type.depth == 0) {
      columns_[i].values.reserve(checked_product(rows, type.item_bytes()));
    } else {
      columns_[i].values.reserve(expected.empty() ? 0 : expected[i] + (expected[i] / 8));
      columns_[i].offsets[type.depth - 1].reserve((rows + 1) * sizeof(int64_t));
    }
  }
}

void Batch::finish() {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnType& type = (*schema_)[i];
    for (Buffer& ends : std::span(columns_[i].offsets).first(type.depth)) {
      if (ends.size() == 0) ends.push<int64_t>(0);
    }
    if (!type.pad.empty()) padded_to_[i] = pad_to_longest(type, columns_[i]);
  }
}

uint64_t Batch::bytes() const {
  uint64_t total = 0;
  for (const Column& column : columns_) {
    total += column.values.size();
    for (const Buffer& ends : column.offsets) total += ends.size();
  }
  return total;
}

Batch::Sizes Batch::sizes() const {
  Sizes sizes;
  sizes.reserve(columns_.size());
  for (const Column& column : columns_) sizes.push_back(column.values.size());
  return sizes;
}

size_t Batch::depth(size_t column) const {
  const ColumnType& type = (*schema_)[column];
  return type.depth - (type.pad.empty() ? 0 : 1);
}

std::vector<uint64_t> Batch::shape(size_t column) const {
  const ColumnType& type = (*schema_)[column];
  std::vector<uint64_t> shape;
  shape.reserve(2 + type.shape.size());
  shape.push_back(depth(column) > 0 ? columns_[column].offsets[0].as<uint64_t>().back() : rows_);
  if (!type.pad.empty()) shape.push_back(padded_to_[column]);
  shape.insert(shape.end(), type.shape.begin(), type.shape.end());
  return shape;
}

void repeat_value(Bytes value, uint64_t count, uint8_t* to) {
  if (count == 0) return;
  const size_t total = count * value.size();
  std::memcpy(to, value.data(), value.size());
  for (size_t done = value.size(); done < total; done *= 2) {
    std::memcpy(to + done, to, std::min(done, total - done));
  }
}

}  // namespace batchmill
