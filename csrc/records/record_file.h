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

  const File& file() const { return *file_; }
  const RecordIndex& index() const { return *index_; }
  bool compressed() const { return !block_records_.empty(); }

  Layout layout() const;
  void needs(Range records, Needs& needs) const;

  // A record's bytes, whose margins can be read too. `span` is the index's for that record.
  Bytes bytes(uint64_t record, Span span, Inputs& inputs) const {
    Bytes around;
    if (compressed()) {
      const size_t block = part_of(block_records_, record);
      around = inputs.block({this, block});
      span.offset -= index_->blocks()[block].start.out;
    } else {
      around = inputs.file(*file_);
    }
    if (span.offset < margins_.before || span.size > kLargestRecord ||
        !inside(span.offset, span.size + margins_.after, around.size())) {
      throw_outside(record);
    }
    return {around.data() + span.offset, span.size};
  }

  std::string locate(uint64_t record) const;

  uint64_t decoded_size(uint64_t block) const override;
  Buffer decode(uint64_t block, Inputs& inputs) const override;

 private:
  [[noreturn]] void throw_outside(uint64_t record) const;

  FilePtr file_;
  IndexPtr index_;
  Framing::Margins margins_;
  std::vector<uint64_t> block_records_;  // The first of each block.
  std::vector<uint64_t> block_sizes_;
};

// Scans a file. With `skip`, a file that has damage and no record at all is still an index.
IndexPtr scan_file(const File& file, const Framing& framing, bool skip, const Stop& stop);

}  // namespace batchmill
