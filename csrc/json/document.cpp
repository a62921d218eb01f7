#include "json/document.h"

#include <algorithm>
#include <charconv>
#include <memory>
#include <vector>

#include "base/error.h"

namespace batchmill::json {
namespace {

constexpr size_t kEscape = 6;

// 0xd8 for the first of a pair and 0xdc for the second, if the text starts with such an escape.
uint32_t surrogate_half(std::string_view text) {
  uint32_t unit = 0;
  if (text.size() < kEscape || !text.starts_with("\\u")) return 0;
  std::from_chars(&text[2], &text[2] + 4, unit, 16);
  return unit >> 11 == 0x1b ? (unit >> 8) & 0xfc : 0;
}

// UTF-8 has no form for them. Gives whether there were any.
bool replace_lone_surrogates(Buffer& buffer) {
  const std::string_view text = as_text(buffer.bytes());
  bool found = false;
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const uint32_t half = surrogate_half(text.substr(at));
    if (half == 0xd8 && surrogate_half(text.substr(at + kEscape)) == 0xdc) {
      at += kEscape;
    } else if (half != 0) {
      std::copy_n("fffd", 4, buffer.data() + at + 2);
      found = true;
    }
  }
  return found;
}

}  // namespace

yyjson_val* Document::parse(Bytes text, bool more_follows) {
  const auto copy = [&] {
    text_.truncate(0);
    text_.append(text);
    std::fill_n(text_.reserve(YYJSON_PADDING_SIZE), YYJSON_PADDING_SIZE, 0);
  };
  const yyjson_read_flag flags = YYJSON_READ_INSITU | YYJSON_READ_ALLOW_INF_AND_NAN |
                                 YYJSON_READ_BIGNUM_AS_RAW |
                                 (more_follows ? YYJSON_READ_STOP_WHEN_DONE : 0);
  yyjson_read_err error{};
  copy();
  if (read(flags, error) == nullptr && error.code != YYJSON_READ_ERROR_EMPTY_CONTENT) {
    copy();
    if (replace_lone_surrogates(text_)) read(flags, error);
  }
  if (document_ != nullptr) return document_->root;
  if (error.code == YYJSON_READ_ERROR_UNEXPECTED_END)
    throw CorruptData("it ends in the middle of a value, so it is cut");
  throw CorruptData(message("it is no JSON at its byte ", error.pos + 1, " (", error.msg, ")"));
}

yyjson_doc* Document::read(yyjson_read_flag flags, yyjson_read_err& error) {
  // Only the pages that are used take memory.
  const size_t size = yyjson_read_max_memory_usage(text_.size(), flags);
  yyjson_alc memory;
  yyjson_alc_pool_init(&memory, pool_.reserve(size), size);
  return document_ = yyjson_read_opts(reinterpret_cast<char*>(text_.data()), text_.size(), flags,
                                      &memory, &error);
}

size_t Document::depth(size_t enough) const {
  size_t deepest = 0;
  std::vector<yyjson_val*> ends;
  for (yyjson_val& value :
       std::span(document_->root, document_->val_read < enough ? 0 : document_->val_read)) {
    while (!ends.empty() && ends.back() <= &value) ends.pop_back();
    if (yyjson_is_ctn(&value)) ends.push_back(unsafe_yyjson_get_next(&value));
    if (deepest = std::max(deepest, ends.size()); deepest >= enough) break;
  }
  return deepest;
}

void write(yyjson_val* value, Buffer& out) {
  size_t size = 0;
  const std::unique_ptr<char, decltype(&std::free)> text(
      yyjson_val_write(value, YYJSON_WRITE_ALLOW_INF_AND_NAN, &size), std::free);
  if (!text) throw std::bad_alloc();
  out.append(as_bytes(std::string_view(text.get(), size)));
}

}  // namespace batchmill::json
