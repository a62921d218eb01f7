#pragma once

#include <optional>

#include "records/framing.h"
#include "records/inflating_scan.h"

namespace batchmill {

// One pass forwards through a file's data, decompressed if need be, and the index of the records
// that are found on the way. Used by one thread.
class Walk {
 public:
  Walk(Scroll file, Compression compression, Framing::Margins margins, const Stop& stop);

  Scroll& data() { return data_; }
  IndexBuilder& index() { return scan_ ? scan_->index() : plain_; }
  void add(Span span);
  // Whether the data has ended at a fault of its stream, rather than where it should.
  bool is_broken_at(uint64_t offset) const { return failure_ && offset >= data_.size(); }
  // Throws that fault, or with `skip` notes it. Unless it is a cut, no record can be trusted.
  IndexPtr finish(bool skip) &&;

 private:
  Scroll::Stretch decode(uint64_t offset, uint64_t least);

  Framing::Margins margins_;
  IndexBuilder plain_;
  std::optional<InflatingScan> scan_;
  Buffer held_;  // What comes just before the scan's position.
  std::optional<CorruptData> failure_;
  Scroll data_;
};

// A framing that finds its records in one walk.
class WalkedFraming : public Framing {
 public:
  // With `decompresses`, a file that starts like gzip or zstd is taken for that.
  explicit WalkedFraming(bool decompresses) : decompresses_(decompresses) {}

  IndexPtr scan(Scroll file, bool skip, const Stop& stop) const override;

 protected:
  bool decompresses() const { return decompresses_; }

 private:
  virtual void find(Walk& walk, bool skip, const Stop& stop) const = 0;

  bool decompresses_;
};

// The data from `offset` up to where find(text) says, or to its end, or to beyond `longest` bytes.
template <typename Find>
std::string_view text_until(Scroll& data, uint64_t offset, uint64_t longest, const Find& find) {
  for (uint64_t least = 1;;) {
    const std::string_view text = as_text(data.from(offset, least));
    const size_t end = find(text);
    if (end != std::string_view::npos || text.size() < least ||
        offset + text.size() == data.size() || text.size() > longest) {
      return text.substr(0, end);
    }
    least = std::min(2 * text.size(), longest + 1);
  }
}

// Lines of UTF-8 that end with LF, CR LF or CR. Blank ones are passed over, and so is a line's byte
// order mark.
class Lines {
 public:
  // Throws Unsupported for UTF-16.
  Lines(Scroll& data, uint64_t offset, uint64_t longest);

  // Gives nothing at the end. It is valid until the data is read again.
  std::optional<std::string_view> next();
  // Of that line.
  Span span() const { return span_; }
  uint64_t number() const { return number_; }

 private:
  Scroll& data_;
  uint64_t offset_;
  uint64_t longest_;
  Span span_{};
  uint64_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace batchmill
