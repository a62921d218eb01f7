#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codec/stream.h"
#include "memory/buffer.h"
#include "records/growing_bytes.h"
#include "storage/file.h"

namespace batchmill {

inline constexpr uint64_t kLargestRecord = (uint64_t{1} << 31) - 1;

// A record's bytes without their framing, in the file or in its decoded stream.
struct Span {
  uint64_t offset;
  uint64_t size;
};

// The records of a compressed file that are decoded together.
struct IndexBlock {
  uint64_t first_record;
  AccessPoint start;
};

// What a published index says of a block, beside its IndexBlock. Plain files have blocks there too.
struct PublishedBlock {
  uint64_t size;  // Of its frames, decoded.
  uint64_t table_offset;
  uint64_t table_size;
};

// What an index keeps for each block of the data before it.
inline size_t window_bytes(Compression compression) {
  return compression == Compression::kZstd ? 0 : sizeof(InflateHistory);
}

// Where one file's records are. Immutable, and safe to share between threads.
//
// It is one flat image, the same in memory and in the cache: a header, the spans, the blocks, each
// block's inflate window, and notes. Spans are not trusted: whoever reads a
// record checks that it lies in the file.
class RecordIndex {
 public:
  // `count` records of one size, one after another from `first`. It has no table and no image.
  RecordIndex(Span first, uint64_t count, std::vector<std::string> notes = {})
      : size_(count), first_(first), notes_(std::move(notes)) {}

  // A published index, whose spans and inflate windows stay in `tables` until a block is read. It
  // has no image.
  RecordIndex(uint64_t count, Compression compression, std::vector<IndexBlock> blocks,
              std::vector<PublishedBlock> published, FilePtr tables, std::vector<std::string> notes)
      : size_(count),
        compression_(compression),
        blocks_(std::move(blocks)),
        published_(std::move(published)),
        tables_(std::move(tables)),
        notes_(std::move(notes)) {}

  // Reads a cache file, which is an image followed by `key`. Gives null if it is another version's
  // or has another key, or is damaged. Large ones stay mapped.
  static std::shared_ptr<RecordIndex> load(const FilePtr& cached, std::string_view key);
  // Gives null unless the image is whole.
  static std::shared_ptr<RecordIndex> from_image(Buffer image);

  uint64_t size() const { return size_; }
  Span span(uint64_t record) const {
    return spans_ != nullptr ? spans_[record]
                             : Span{first_.offset + (record * first_.size), first_.size};
  }

  Compression compression() const { return compression_; }
  std::span<const IndexBlock> blocks() const { return blocks_; }
  const uint8_t* window(size_t block) const {
    return windows_ + (block * window_bytes(compression_));
  }

  // Null unless it is a published index, whose `span` and `window` say nothing.
  const File* tables() const { return tables_.get(); }
  const PublishedBlock& published(size_t block) const { return published_[block]; }

  // What a scan that skips damage left out: the place and the cause, without the path.
  std::vector<std::string> damage() const;
  // The records before which such a scan left something out, ascending. Nothing, if it is a
  // published index that tells of damage but not of these.
  std::optional<std::vector<uint64_t>> gaps() const;
  // What else the framing has to say of the file.
  std::vector<std::string> findings() const;
  // All three, as they are stored: a finding starts with a tab, and the gaps are one finding.
  const std::vector<std::string>& notes() const { return notes_; }

  Bytes image() const { return image_; }

  // Throws CorruptData if the cache file that it maps was cut.
  void check() const;

 private:
  friend class IndexBuilder;
  RecordIndex() = default;
  bool adopt(Bytes image);

  uint64_t size_ = 0;
  Span first_{};
  const Span* spans_ = nullptr;
  Compression compression_ = Compression::kNone;
  std::vector<IndexBlock> blocks_;
  std::vector<PublishedBlock> published_;
  FilePtr tables_;
  const uint8_t* windows_ = nullptr;
  std::vector<std::string> notes_;
  Bytes image_;
  Buffer owned_;
  GrowingBytes built_;
  std::string cache_path_;
  std::shared_ptr<const Mapping> mapping_;
};

using IndexPtr = std::shared_ptr<RecordIndex>;

// Collects an index during a scan. Used by one thread.
class IndexBuilder {
 public:
  explicit IndexBuilder(Compression compression = Compression::kNone);

  uint64_t size() const { return size_; }

  // Throws Unsupported for a record larger than kLargestRecord.
  void add(Span span) {
    if (span.size > kLargestRecord) refuse(span);
    image_.push(span);
    ++size_;
  }
  [[noreturn]] void refuse(Span span) const;

  // The records added from now on are decoded from here.
  void start_block(const AccessPoint& start, const InflateHistory& window);

  // Whether there is room for one more note. If not, the place is only counted.
  bool takes_note() {
    note_gap();
    return ++offered_notes_ <= kMostNotes;
  }
  void note_damage(const std::string& place_and_cause);
  void note_finding(const std::string& line) { add_note('\t' + line); }
  void add_note(const std::string& stored) { notes_ += stored + '\n'; }

  IndexPtr finish() &&;

 private:
  static constexpr uint64_t kMostNotes = 100'000;

  void note_gap() {
    if (gaps_.empty() || gaps_.back() != size_) gaps_.push_back(size_);
  }

  Compression compression_;
  uint64_t size_ = 0;
  GrowingBytes image_;
  GrowingBytes blocks_;
  GrowingBytes windows_;
  uint64_t offered_notes_ = 0;
  std::string notes_;
  std::vector<uint64_t> gaps_;
};

}  // namespace batchmill
