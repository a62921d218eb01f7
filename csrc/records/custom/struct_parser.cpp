#include "records/custom/struct_parser.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "arrays/array.h"
#include "arrays/strided.h"
#include "base/error.h"

namespace batchmill {
namespace {

// A field, and the copy that makes it contiguous.
struct PlannedField : StructField {
  explicit PlannedField(StructField field) : StructField(std::move(field)) {
    copy.run = item_size;
    for (size_t axis = shape.size(); axis-- > 0;) {
      copy.enclose({shape[axis], strides[axis], static_cast<ptrdiff_t>(row_size())});
      items *= shape[axis];
    }
  }

  uint64_t row_size() const { return items * item_size; }

  void gather(std::span<const RowAddress> rows, Buffer& to) const {
    const size_t size = rows.size() * row_size();
    if (size == 0) return;
    uint8_t* const values = to.extend(size);
    copy(rows, static_cast<ptrdiff_t>(offset), values, row_size());
    if (swap_width > 1) swap_bytes({values, size}, swap_width);
  }

  void decode(const uint8_t* row, Decoding& decoding) const {
    for (uint64_t i = 0; i < items; ++i) {
      decoding.out.end_list(0, text->append({row + (i * item_size), item_size}, decoding));
    }
    if (type.depth > 1) decoding.out.end_list(1, items);
  }

  StridedCopy copy;
  uint64_t items = 1;
};

class StructParser final : public Parser {
 public:
  StructParser(Schema schema, uint64_t record_size, std::vector<PlannedField> fields)
      : Parser(std::move(schema)), record_size_(record_size), fields_(std::move(fields)) {}

  void parse(std::span<const Bytes> records, Columns out, size_t& at) const override {
    std::array<RowAddress, 64> rows;  // NOLINT(*-member-init)
    for (size_t first = 0; first < records.size(); first += rows.size()) {
      const size_t count = std::min(rows.size(), records.size() - first);
      for (size_t i = 0; i < count; ++i) {
        const Bytes record = records[first + i];
        if (record.size() != record_size_) {
          at = first + i;
          throw SchemaMismatch(message("the record has ", record.size(),
                                       " bytes, but the dtype has ", record_size_));
        }
        rows[i] = {record.data(), i};
      }
      for (size_t column = 0; column < fields_.size(); ++column) {
        if (fields_[column].text) {
          at = first;
          parse_text(fields_[column], {rows.data(), count}, out[column], at);
        } else {
          fields_[column].gather({rows.data(), count}, out[column].values);
        }
      }
    }
  }

 private:
  static void parse_text(const PlannedField& field, std::span<const RowAddress> rows, Column& out,
                         size_t& at) {
    Buffer gathered;
    field.gather(rows, gathered);
    Inputs none;
    Decoding decoding{field.type, none, out};
    try {
      for (size_t i = 0; i < rows.size(); ++i, ++at) {
        field.decode(gathered.data() + (i * field.row_size()), decoding);
      }
    } catch (Error& error) {
      error.at("column " + quote(field.type.name));
      throw;
    }
  }

  uint64_t record_size_;
  std::vector<PlannedField> fields_;
};

}  // namespace

ParserPtr struct_parser(uint64_t record_size, std::vector<StructField> fields) {
  Schema schema;
  std::vector<PlannedField> planned;
  for (StructField& field : fields) {
    if (field.shape.size() != field.strides.size() ||
        !strided_inside(field.shape, field.strides, field.item_size, field.offset, record_size)) {
      throw std::invalid_argument(message("field ", quote(field.type.name), " leaves its record"));
    }
    schema.push_back(field.type);
    planned.emplace_back(std::move(field));
  }
  return std::make_shared<StructParser>(std::move(schema), record_size, std::move(planned));
}

}  // namespace batchmill
