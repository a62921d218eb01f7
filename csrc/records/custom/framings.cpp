#include "records/custom/framings.h"

#include <stdexcept>
#include <utility>
#include <vector>

#include "base/error.h"

namespace batchmill {
namespace {

// Gives the note for the index, if damage is to be skipped.
std::string damage(bool skip, uint64_t record, uint64_t offset, const std::string& cause) {
  std::string text = message("record ", record, " at offset ", offset, ": ", cause);
  if (!skip) throw CorruptData(text + ". on_error=\"skip\" leaves it out");
  return text;
}

// The text from `offset` up to where find(text) says, or to the end of the file.
template <typename Find>
std::string_view text_until(Scroll& file, uint64_t offset, const Find& find) {
  for (uint64_t least = 1;;) {
    const std::string_view text = as_text(file.from(offset, least));
    const size_t end = find(text);
    if (end != std::string_view::npos || offset + text.size() == file.size())
      return text.substr(0, end);
    // What is longer still is refused as a record, and must not be held for that.
    if (text.size() > kLargestRecord) return text;
    least = 2 * text.size();
  }
}

// It looks a little way at a time, since a file may have none of one of the two characters.
size_t line_end(std::string_view text) {
  constexpr size_t kStep = 256;
  for (size_t at = 0; at < text.size(); at += kStep) {
    const std::string_view piece = text.substr(at, kStep);
    const size_t feed = piece.find('\n');
    const size_t end = std::min(feed, piece.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return at + end;
  }
  return std::string_view::npos;
}

class AfterHeader : public Framing {
 public:
  explicit AfterHeader(uint64_t header) : header_(header) {}

  IndexPtr scan(Scroll file, bool skip, const Stop& stop) const final {
    if (file.size() >= header_) return scan_from(header_, file, skip, stop);
    IndexBuilder index;
    if (file.size() > 0) {
      index.note_damage(damage(skip, 0, header_,
                               message("the file ends inside its header, at byte ", file.size())));
    }
    return std::move(index).finish();
  }

 private:
  virtual IndexPtr scan_from(uint64_t offset, Scroll& file, bool skip, const Stop& stop) const = 0;

  uint64_t header_;
};

class FixedSize final : public AfterHeader {
 public:
  FixedSize(uint64_t size, uint64_t header) : AfterHeader(header), size_(size) {}

 private:
  IndexPtr scan_from(uint64_t offset, Scroll& file, bool skip,
                     const Stop& /*stop*/) const override {
    const uint64_t count = (file.size() - offset) / size_;
    const uint64_t rest = (file.size() - offset) % size_;
    std::vector<std::string> notes;
    if (rest > 0) {
      notes.push_back(damage(skip, count, file.size() - rest,
                             message("it has only ", rest, " of its ", size_, " bytes, so the file",
                                     " is cut, or has another record size or header")));
    }
    return std::make_shared<RecordIndex>(Span{offset, size_}, count, std::move(notes));
  }

  uint64_t size_;
};

class LengthPrefixed final : public AfterHeader {
 public:
  LengthPrefixed(LengthPrefix prefix, uint64_t header) : AfterHeader(header), prefix_(prefix) {}

  Margins margins() const override { return {prefix_.width, 0}; }

  void check(Bytes record) const override {
    if (length_at(record.data() - prefix_.width) != record.size()) {
      throw CorruptData(kNotAsIndexed);
    }
  }

 private:
  IndexPtr scan_from(uint64_t offset, Scroll& file, bool skip, const Stop& stop) const override {
    IndexBuilder index;
    while (offset < file.size()) {
      stop.throw_if_requested();
      const Span span{offset + prefix_.width, length_at(file.from(offset, prefix_.width).data())};
      if (!inside(span.offset, span.size, file.size())) {
        index.note_damage(message(damage(skip, index.size(), offset, explain(span, file.size())),
                                  " (", file.size() - offset, " bytes left out)"));
        break;
      }
      index.add(span);
      offset = span.offset + span.size;
    }
    return std::move(index).finish();
  }

  // A negative length comes out larger than any file. The load stays within kSlack.
  uint64_t length_at(const uint8_t* at) const {
    const size_t spare = 64 - (8 * prefix_.width);
    const auto word = load<uint64_t>(at);
    const uint64_t top = prefix_.big_endian ? __builtin_bswap64(word) : word << spare;
    return prefix_.is_signed ? static_cast<int64_t>(top) >> spare : top >> spare;
  }

  std::string explain(Span span, uint64_t file_size) const {
    if (span.offset > file_size) return "the file is cut inside the record's length";
    const auto as_signed = static_cast<int64_t>(span.size);
    return (prefix_.is_signed && as_signed < 0
                ? message("its length is ", as_signed)
                : message("its length of ", span.size, " runs past the end, at byte ", file_size)) +
           ", so the file is cut, or has another length format or header";
  }

  LengthPrefix prefix_;
};

class Delimited final : public AfterHeader {
 public:
  Delimited(std::string delimiter, uint64_t header, uint64_t header_lines)
      : AfterHeader(header), delimiter_(std::move(delimiter)), header_lines_(header_lines) {}

 private:
  IndexPtr scan_from(uint64_t offset, Scroll& file, bool /*skip*/,
                     const Stop& stop) const override {
    IndexBuilder index;
    const auto find = [&](std::string_view text) { return text.find(delimiter_); };
    for (uint64_t line = 0; offset < file.size(); ++line) {
      stop.throw_if_requested();
      const uint64_t end = offset + text_until(file, offset, find).size();
      if (line >= header_lines_) index.add({offset, end - offset});
      offset = end + delimiter_.size();
    }
    return std::move(index).finish();
  }

  std::string delimiter_;
  uint64_t header_lines_;
};

class Lines final : public AfterHeader {
 public:
  Lines(uint64_t header, uint64_t header_lines)
      : AfterHeader(header), header_lines_(header_lines) {}

 private:
  IndexPtr scan_from(uint64_t offset, Scroll& file, bool /*skip*/,
                     const Stop& stop) const override {
    constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
    if (const auto start = as_text(file.at(offset, 2));
        start == "\xff\xfe" || start == "\xfe\xff") {
      throw Unsupported("it is UTF-16 or UTF-32 text. Convert it to UTF-8, with iconv for example");
    }
    IndexBuilder index;
    for (uint64_t records = 0; offset < file.size();) {
      stop.throw_if_requested();
      std::string_view line = text_until(file, offset, line_end);
      const uint64_t end = offset + line.size();
      // Files that were joined with cat have one in the middle.
      if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
      if (line.find_first_not_of(" \t\f\v\x1a") != std::string_view::npos &&
          records++ >= header_lines_) {
        index.add({end - line.size(), line.size()});
      }
      offset = end + 1;
    }
    return std::move(index).finish();
  }

  uint64_t header_lines_;
};

class Listed final : public Framing {
 public:
  Listed(std::span<const int64_t> offsets, std::span<const int64_t> lengths)
      : offsets_(offsets), lengths_(lengths) {}

  IndexPtr scan(Scroll file, bool skip, const Stop& /*stop*/) const override {
    IndexBuilder index;
    for (size_t i = 0; i < offsets_.size(); ++i) {
      const Span span{static_cast<uint64_t>(offsets_[i]), static_cast<uint64_t>(lengths_[i])};
      if (inside(span.offset, span.size, file.size())) {
        index.add(span);
        continue;
      }
      const std::string text =
          message("record ", i, " at offset ", offsets_[i], ": the framing function gives it ",
                  lengths_[i], " bytes, which lie outside the file of ", file.size(), " bytes");
      if (!skip) throw CorruptData(text);
      index.note_damage(text);
    }
    return std::move(index).finish();
  }

 private:
  std::span<const int64_t> offsets_;
  std::span<const int64_t> lengths_;
};

void require(bool condition) {
  if (!condition) throw std::invalid_argument("the description of a framing is impossible");
}

}  // namespace

FramingPtr fixed_size_framing(uint64_t size, uint64_t header) {
  require(size > 0 && size <= kLargestRecord);
  return std::make_shared<FixedSize>(size, header);
}

FramingPtr length_prefixed_framing(LengthPrefix prefix, uint64_t header) {
  require(prefix.width > 0 && prefix.width <= sizeof(uint64_t));
  return std::make_shared<LengthPrefixed>(prefix, header);
}

FramingPtr delimited_framing(std::string delimiter, uint64_t header, uint64_t header_lines) {
  require(!delimiter.empty());
  return std::make_shared<Delimited>(std::move(delimiter), header, header_lines);
}

FramingPtr lines_framing(uint64_t header, uint64_t header_lines) {
  return std::make_shared<Lines>(header, header_lines);
}

FramingPtr listed_framing(std::span<const int64_t> offsets, std::span<const int64_t> lengths) {
  require(offsets.size() == lengths.size());
  return std::make_shared<Listed>(offsets, lengths);
}

}  // namespace batchmill
