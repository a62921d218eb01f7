#pragma once

#include <yyjson.h>

#include <string>

#include "memory/buffer.h"

namespace batchmill::json {

// Parses one text after another, as Python's json module does. Used by one thread.
class Document {
 public:
  // Gives the value, which lives until the next call. Throws CorruptData for what is no JSON.
  // With `more_follows`, it stops after the first value.
  yyjson_val* parse(Bytes text, bool more_follows = false);
  // How deep that one nests, or less if that is below `enough`.
  size_t depth(size_t enough) const;
  size_t bytes_read() const { return document_->dat_read; }

 private:
  yyjson_doc* read(yyjson_read_flag flags, yyjson_read_err& error);

  Buffer text_;
  Buffer pool_;
  yyjson_doc* document_ = nullptr;
};

inline std::string_view text_of(yyjson_val* value) {
  return {unsafe_yyjson_get_str(value), unsafe_yyjson_get_len(value)};
}

// Appends it as JSON.
void write(yyjson_val* value, Buffer& out);

// Whether a number that no native type holds has no fraction or exponent.
inline bool is_huge_integer(yyjson_val* value) {
  return yyjson_is_raw(value) &&
         text_of(value).find_first_not_of("-0123456789") == std::string_view::npos;
}

}  // namespace batchmill::json
