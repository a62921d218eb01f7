#include "records/example/encode.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/error.h"
#include "columns/column.h"
#include "records/index.h"
#include "records/tfrecord/frame.h"

namespace batchmill::example {
namespace {

uint8_t* put_varint(uint8_t* to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<uint8_t>(value | 0x80);
  *to++ = static_cast<uint8_t>(value);
  return to;
}

// Writes a delimited field. Its length gets one byte, and the content is moved if it takes more.
template <typename WriteContent>
void put_field(Buffer& out, uint32_t tag, const WriteContent& write_content) {
  out.push(static_cast<uint16_t>(tag));
  const size_t start = out.size();
  write_content();
  const size_t size = out.size() - start;
  std::array<uint8_t, 10> length{};
  const auto more = static_cast<size_t>(put_varint(length.data(), size) - length.data() - 1);
  out.extend(more);
  if (more > 0) std::memmove(out.data() + start + more, out.data() + start, size);
  std::memcpy(out.data() + start - 1, length.data(), more + 1);
}

size_t feature_level(const ColumnToWrite& column) { return column.kind == Kind::kBytes ? 1 : 0; }

bool is_list(const ColumnToWrite& column) {
  return column.offsets.size() == feature_level(column) + 2;
}

size_t value_size(Kind kind) {
  return std::array<size_t, 4>{1, 1, 4, 8}[static_cast<size_t>(kind)];
}

// Values or strings [first, end).
void put_values(Buffer& out, const ColumnToWrite& column, int64_t first, int64_t end) {
  if (column.kind == Kind::kBytes) {
    const auto ends = column.offsets[0];
    for (int64_t i = first; i < end; ++i) {
      put_field(out, kFirst,
                [&] { out.append(column.values.subspan(ends[i], ends[i + 1] - ends[i])); });
    }
    return;
  }
  if (first == end) return;
  const size_t width = value_size(column.kind);
  const Bytes values = column.values.subspan(first * width, (end - first) * width);
  put_field(out, kFirst, [&] {
    if (column.kind == Kind::kFloat) return out.append(values);
    uint8_t* const start = out.reserve((end - first) * 10);
    uint8_t* to = start;
    for (size_t at = 0; at < values.size(); at += 8)
      to = put_varint(to, load<uint64_t>(&values[at]));
    out.advance(to - start);
  });
}

void put_feature(Buffer& out, const ColumnToWrite& column, int64_t number) {
  if (column.kind == Kind::kNone) return;
  const auto ends = column.offsets[feature_level(column)];
  put_field(out, wire::tag(static_cast<uint32_t>(column.kind), wire::kDelimited),
            [&] { put_values(out, column, ends[number], ends[number + 1]); });
}

void put_entry(Buffer& out, const ColumnToWrite& column, int64_t row) {
  put_field(out, kFirst, [&] { out.append(as_bytes(column.key)); });
  put_field(out, kSecond, [&] {
    if (!is_list(column)) return put_feature(out, column, row);
    for (int64_t step = column.offsets.back()[row]; step < column.offsets.back()[row + 1]; ++step) {
      put_field(out, kFirst, [&] { put_feature(out, column, step); });
    }
  });
}

}  // namespace

Buffer encode_records(std::span<const ColumnToWrite> columns, uint64_t rows) {
  for (const ColumnToWrite& column : columns) {
    if ((!is_list(column) && column.offsets.size() != feature_level(column) + 1) ||
        !offsets_fit(column.offsets, column.values.size() / value_size(column.kind), rows)) {
      throw std::invalid_argument(
          message("the offsets of ", quote(column.key), " do not fit its values and rows"));
    }
  }
  const bool has_lists = std::any_of(columns.begin(), columns.end(), is_list);
  Buffer out;
  for (int64_t row = 0; row < static_cast<int64_t>(rows); ++row) {
    const auto put_map = [&](bool of_lists) {
      put_field(out, of_lists ? kSecond : kFirst, [&] {
        for (const ColumnToWrite& column : columns) {
          if (is_list(column) == of_lists)
            put_field(out, kFirst, [&] { put_entry(out, column, row); });
        }
      });
    };
    const size_t start = out.size();
    out.extend(tfrecord::kHeader);
    put_map(false);
    if (has_lists) put_map(true);
    if (out.size() - start - tfrecord::kHeader > kLargestRecord) {
      throw std::invalid_argument(message("row ", row, " is larger than a record can be (2 GiB)"));
    }
    tfrecord::seal_frame(out, start);
  }
  return out;
}

}  // namespace batchmill::example
