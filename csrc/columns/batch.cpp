#include "columns/batch.h"

#include <algorithm>
#include <iomanip>
#include <new>

#include "base/error.h"
#include "base/rows.h"
#include "memory/limit.h"

namespace batchmill {
namespace {

size_t checked_product(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw std::bad_alloc();
  return product;
}

std::string in_units(double bytes) {
  const bool large = bytes >= 1e9;
  return message(std::fixed, std::setprecision(1), bytes / (large ? 1e9 : 1e6),
                 large ? " GB" : " MB");
}

uint64_t longest_list(std::span<const int64_t> ends) {
  int64_t longest = 0;
  for (size_t i = 1; i < ends.size(); ++i) longest = std::max(longest, ends[i] - ends[i - 1]);
  return longest;
}

// With the padding that they are going to get.
uint64_t items_so_far(const ColumnType& type, const Column& column) {
  const auto ends = column.offsets[0].as<int64_t>();
  const uint64_t padded =
      type.pad.empty() || ends.empty() ? 0 : (ends.size() - 1) * longest_list(ends);
  return std::max(padded, column.values.size() / std::max<uint64_t>(type.item_bytes(), 1));
}

// Turns the innermost lists into an axis, and gives its length.
uint64_t pad_to_longest(const ColumnType& type, Column& column) {
  const auto ends = column.offsets[0].as<int64_t>();
  const size_t lists = ends.size() - 1;
  const size_t width = type.item_bytes();
  const uint64_t longest = longest_list(ends);

  Buffer dense(checked_product(lists, longest * width));
  for (size_t i = 0; i < lists; ++i) {
    const uint64_t length = ends[i + 1] - ends[i];
    uint8_t* const row = dense.data() + (i * longest * width);
    std::memcpy(row, column.values.data() + (ends[i] * width), length * width);
    repeat_value(as_bytes(type.pad), (longest - length) * type.item_values(),
                 row + (length * width));
  }
  column.values = std::move(dense);
  column.offsets[0].truncate(0);
  std::rotate(column.offsets.begin(), column.offsets.begin() + 1, column.offsets.end());
  return longest;
}

}  // namespace

uint64_t dense_bytes(const Schema& schema, uint64_t rows) {
  __uint128_t total = 0;
  for (const ColumnType& type : schema) {
    if (type.depth == 0) total += static_cast<__uint128_t>(rows) * type.item_bytes();
  }
  return static_cast<uint64_t>(std::min<__uint128_t>(total, UINT64_MAX));
}

Batch::Batch(const Schema& schema, uint64_t rows)
    : schema_(&schema), rows_(rows), columns_(schema.size()), axes_(schema.size()) {}

void Batch::reserve(const Sizes& expected, bool pinned) {
  if (dense_bytes(*schema_, rows_) > memory_limit()) throw std::bad_alloc();
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnType& type = (*schema_)[i];
    const uint64_t before = expected.empty() ? 0 : expected[i];
    const uint64_t size = type.depth == 0 ? rows_ * type.item_bytes() : before + (before / 8);
    if (pinned && !type.is_bytes && type.pad.empty()) columns_[i].values.reserve_pinned(size);
    columns_[i].values.reserve(size);
    if (type.depth > 0) columns_[i].offsets[type.depth - 1].reserve((rows_ + 1) * sizeof(int64_t));
  }
}

void Batch::throw_out_of_memory() const {
  double most = 0;
  std::string largest;
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnType& type = (*schema_)[i];
    const bool is_dense = type.depth == 0;
    const uint64_t items = is_dense ? rows_ : items_so_far(type, columns_[i]);
    const double size = static_cast<double>(items) * static_cast<double>(type.item_bytes());
    if (size < most) continue;
    most = size;
    largest = message(": column ", quote(type.name), " takes ", is_dense ? "" : "at least ",
                      in_units(size));
  }
  throw OutOfMemory(message("there is not enough memory for a batch of ", rows_, " rows", largest,
                            ". Read fewer rows at once, or select() fewer columns"));
}

void Batch::finish() {
  for (size_t i = 0; i < columns_.size(); ++i) {
    const ColumnType& type = (*schema_)[i];
    for (Buffer& ends : std::span(columns_[i].offsets).first(type.depth)) {
      if (ends.size() == 0) ends.push<int64_t>(0);
    }
    if (!type.pad.empty()) axes_[i].padded_to = pad_to_longest(type, columns_[i]);
    axes_[i].items = depth(i) > 0 ? columns_[i].offsets[0].as<uint64_t>().back() : rows_;
  }
}

void Batch::prefetch() const {
  for (const Column& column : columns_) {
    __builtin_prefetch(column.values.data(), 1);
    __builtin_prefetch(column.offsets[0].data(), 1);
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
  shape.push_back(axes_[column].items);
  if (!type.pad.empty()) shape.push_back(axes_[column].padded_to);
  std::span sides = columns_[column].sides;
  for (const uint64_t length : type.shape) {
    shape.push_back(length == 0 && !sides.empty() ? take_first(sides, 1)[0] : length);
  }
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
