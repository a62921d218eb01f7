#include "records/custom/framings.h"

#include <stdexcept>
#include <utility>
#include <vector>

#include "base/error.h"
#include "records/walk.h"

namespace batchmill {
namespace {

// Gives the note for the index, if damage is to be skipped.
std::string damage(bool skip, uint64_t record, uint64_t offset, const std::string& cause) {
  std::string text = message("record ", record, " at offset ", offset, ": ", cause);
  if (!skip) throw CorruptData(text + ". on_error=\"skip\" leaves it out");
  return text;
}

class AfterHeader : public WalkedFraming {
 public:
  AfterHeader(uint64_t header, bool decompresses) : WalkedFraming(decompresses), header_(header) {}

 protected:
  uint64_t header() const { return header_; }

 private:
  void find(Walk& walk, bool skip, const Stop& stop) const final {
    if (walk.data().reaches(header_)) return find_from(header_, walk, skip, stop);
    if (const uint64_t size = walk.data().size(); size > 0) {
      walk.index().note_damage(
          damage(skip, 0, header_, message("the file ends inside its header, at byte ", size)));
    }
  }

  virtual void find_from(uint64_t offset, Walk& walk, bool skip, const Stop& stop) const = 0;

  uint64_t header_;
};

class FixedSize final : public AfterHeader {
 public:
  FixedSize(uint64_t size, uint64_t header, bool decompresses)
      : AfterHeader(header, decompresses), size_(size) {}

  IndexPtr scan(Scroll file, bool skip, const Stop& stop) const override {
    if (decompresses() || file.size() < header()) return AfterHeader::scan(file, skip, stop);
    const uint64_t count = (file.size() - header()) / size_;
    std::vector<std::string> notes;
    if (header() + (count * size_) < file.size()) notes.push_back(cut(skip, count, file.size()));
    return std::make_shared<RecordIndex>(Span{header(), size_}, count, std::move(notes));
  }

 private:
  void find_from(uint64_t offset, Walk& walk, bool skip, const Stop& /*stop*/) const override {
    for (; walk.data().reaches(offset + size_); offset += size_) walk.add({offset, size_});
    if (offset < walk.data().size())
      walk.index().note_damage(cut(skip, walk.index().size(), walk.data().size()));
  }

  std::string cut(bool skip, uint64_t count, uint64_t end) const {
    const uint64_t offset = header() + (count * size_);
    return damage(skip, count, offset,
                  message("it has only ", end - offset, " of its ", size_, " bytes, so the file",
                          " is cut, or has another record size or header"));
  }

  uint64_t size_;
};

class LengthPrefixed final : public AfterHeader {
 public:
  LengthPrefixed(LengthPrefix prefix, uint64_t header, bool decompresses)
      : AfterHeader(header, decompresses), prefix_(prefix) {}

  Margins margins() const override { return {prefix_.width, 0}; }

  void check(Bytes record) const override {
    if (length_at(record.data() - prefix_.width) != record.size()) {
      throw CorruptData(kNotAsIndexed);
    }
  }

 private:
  void find_from(uint64_t offset, Walk& walk, bool skip, const Stop& stop) const override {
    Scroll& data = walk.data();
    for (Bytes prefix; !(prefix = data.from(offset, prefix_.width)).empty();) {
      stop.throw_if_requested();
      const Span span{offset + prefix_.width, length_at(prefix.data())};
      if (!data.reaches(span.offset + std::min(span.size, Scroll::kUnknownSize))) {
        return walk.index().note_damage(
            message(damage(skip, walk.index().size(), offset, explain(span, data.size())), " (",
                    data.size() - offset, " bytes left out)"));
      }
      walk.add(span);
      offset = span.offset + span.size;
    }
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
  Delimited(std::string delimiter, uint64_t header, uint64_t header_lines, bool decompresses)
      : AfterHeader(header, decompresses),
        delimiter_(std::move(delimiter)),
        header_lines_(header_lines) {}

 private:
  void find_from(uint64_t offset, Walk& walk, bool /*skip*/, const Stop& stop) const override {
    const auto find = [&](std::string_view text) { return text.find(delimiter_); };
    for (uint64_t line = 0; !walk.data().from(offset, 1).empty(); ++line) {
      stop.throw_if_requested();
      const uint64_t end = offset + text_until(walk.data(), offset, kLargestRecord, find).size();
      if (line >= header_lines_ && !walk.is_broken_at(end)) walk.add({offset, end - offset});
      offset = end + delimiter_.size();
    }
  }

  std::string delimiter_;
  uint64_t header_lines_;
};

class TextLines final : public AfterHeader {
 public:
  TextLines(uint64_t header, uint64_t header_lines, bool decompresses)
      : AfterHeader(header, decompresses), header_lines_(header_lines) {}

 private:
  void find_from(uint64_t offset, Walk& walk, bool /*skip*/, const Stop& stop) const override {
    Lines lines(walk.data(), offset, kLargestRecord);
    for (uint64_t records = 0; lines.next(); ++records) {
      stop.throw_if_requested();
      const Span span = lines.span();
      if (records >= header_lines_ && !walk.is_broken_at(span.offset + span.size)) walk.add(span);
    }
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

FramingPtr fixed_size_framing(uint64_t size, uint64_t header, bool decompresses) {
  require(size > 0 && size <= kLargestRecord);
  return std::make_shared<FixedSize>(size, header, decompresses);
}

FramingPtr length_prefixed_framing(LengthPrefix prefix, uint64_t header, bool decompresses) {
  require(prefix.width > 0 && prefix.width <= sizeof(uint64_t));
  return std::make_shared<LengthPrefixed>(prefix, header, decompresses);
}

FramingPtr delimited_framing(std::string delimiter, uint64_t header, uint64_t header_lines,
                             bool decompresses) {
  require(!delimiter.empty());
  return std::make_shared<Delimited>(std::move(delimiter), header, header_lines, decompresses);
}

FramingPtr lines_framing(uint64_t header, uint64_t header_lines, bool decompresses) {
  return std::make_shared<TextLines>(header, header_lines, decompresses);
}

FramingPtr listed_framing(std::span<const int64_t> offsets, std::span<const int64_t> lengths) {
  require(offsets.size() == lengths.size());
  return std::make_shared<Listed>(offsets, lengths);
}

}  // namespace batchmill
