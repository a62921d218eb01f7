#pragma once

#include <memory>
#include <span>
#include <utility>

#include "base/bytes.h"
#include "columns/column.h"
#include "memory/streaming.h"

namespace batchmill {

// Turns records into columns. Immutable: any number of threads may call it at once.
class Parser {
 public:
  explicit Parser(Schema schema) : schema_(std::move(schema)) {}
  virtual ~Parser() = default;

  const Schema& schema() const { return schema_; }

  // Appends a row for each record. Each is followed by kSlack readable bytes. When it throws an
  // Error, `at` is the position of the record at fault; the caller adds the place.
  virtual void parse(std::span<const Bytes> records, Columns out, size_t& at) const = 0;

 private:
  Schema schema_;
};

using ParserPtr = std::shared_ptr<Parser>;

// One bytes column that holds each record as it is.
class RawParser final : public Parser {
 public:
  RawParser() : Parser({{"record", Scalar::kUInt8, {}, 1, true, ""}}) {}

  void parse(std::span<const Bytes> records, Columns out, size_t& /*at*/) const override {
    for (const Bytes record : records) {
      if (out[0].wants_values) append_streaming(out[0].values, record);
      out[0].end_list(0, record.size());
    }
  }
};

}  // namespace batchmill
