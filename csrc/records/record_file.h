#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "records/framing.h"
#include "sources/source.h"

namespace batchmill {

// One indexed file, compressed or not: from a record's number to its bytes. Immutable.
class RecordFile final : public BlockStore {
 public:
  RecordFile(FilePtr file, IndexPtr index, Framing::Margins margins);

  ~RecordFile() override;

  const File& file() const { return *file_; }
  const RecordIndex& index() const { return *index_; }
  Framing::Margins margins() const { return margins_; }
  bool in_blocks() const { return !block_records_.empty(); }
  bool compressed() const { return in_blocks() && index_->compression() != Compression::kNone; }

  // A record's size, or under a published index the average.
  uint64_t typical_size(uint64_t record) const {
    return index_->tables() != nullptr ? block_sizes_[0] / records_in(0)
                                       : index_->span(record).size;
  }

  Layout layout() const;
  void needs(Range records, Needs& needs) const;

  // A record's bytes, whose margins can be read too. `span` is the index's for that record.
  Bytes bytes(uint64_t record, Span span, Inputs& inputs) const {
    return in_blocks() ? bytes_in_block(record, span, inputs) : bytes_in_file(record, span, inputs);
  }

  // Where the engine has put the record's span, if that is apart from its frame. Otherwise null.
  const uint8_t* loaded_span(uint64_t record, const Inputs& inputs) const {
    if (!in_blocks() || compressed() || !inputs.prepared) return nullptr;
    const size_t block = part_of(block_records_, record);
    const Buffer* const spans = inputs.ready(spans_of(block));
    if (spans == nullptr) return nullptr;
    return spans->data() + ((record - block_records_[block]) * sizeof(Span));
  }

  // As `bytes`, for such a span.
  Bytes bytes_in_file(uint64_t record, Span span, Inputs& inputs) const {
    if (!has_margins(span, file_->size())) throw_outside(record);
    const uint64_t framed = margins_.before + span.size + margins_.after;
    const Bytes frame = inputs.bytes({file_.get(), span.offset - margins_.before, framed});
    return {frame.data() + margins_.before, span.size};
  }

  std::string locate(uint64_t record) const;

  uint64_t decoded_size(uint64_t block) const override;
  void add_stored(uint64_t block, std::vector<Extent>& extents) const override;
  Buffer decode(uint64_t block, Inputs& inputs) const override;

 private:
  bool has_margins(Span span, uint64_t total) const {
    return span.offset >= margins_.before && span.size <= kLargestRecord &&
           inside(span.offset, span.size + margins_.after, total);
  }

  // Under a published index, a decoded block is its spans and then its frames. A shuffle window
  // over a plain file has only the spans as a block, and reads the frames where they lie.
  Block spans_of(size_t block) const { return {this, block_records_.size() + block}; }

  Bytes bytes_in_block(uint64_t record, Span span, Inputs& inputs) const {
    const size_t block = part_of(block_records_, record);
    Bytes frames = inputs.block({this, block});
    if (index_->tables() != nullptr) {
      span = load<Span>(&frames[(record - block_records_[block]) * sizeof(Span)]);
      frames = frames.last(block_sizes_[block]);
    }
    span.offset -= index_->blocks()[block].start.out;
    if (!has_margins(span, frames.size())) throw_outside(record);
    return {frames.data() + span.offset, span.size};
  }

  uint64_t records_in(size_t block) const;
  Extent stored(size_t block) const;
  Buffer decode_frames(size_t block, const uint8_t* window, Inputs& inputs, Buffer decoded) const;
  [[noreturn]] void throw_outside(uint64_t record) const;

  FilePtr file_;
  IndexPtr index_;
  Framing::Margins margins_;
  std::vector<uint64_t> block_records_;  // The first of each block.
  std::vector<uint64_t> block_sizes_;
  // If any block starts inside a zstd frame: those that do not, and the largest decoder.
  std::vector<uint64_t> streams_;
  uint64_t decoder_bytes_ = 0;
};

// Scans a file. With `skip`, a file that has damage and no record at all is still an index.
IndexPtr scan_file(const File& file, const Framing& framing, bool skip, const Stop& stop);

}  // namespace batchmill
