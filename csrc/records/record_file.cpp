#include "records/record_file.h"

#include "base/error.h"

namespace batchmill {
namespace {

constexpr uint64_t kLargestBlock = uint64_t{1} << 32;
constexpr uint64_t kDeflateBestRatio = 1032;

}  // namespace

RecordFile::RecordFile(FilePtr file, IndexPtr index, Framing::Margins margins)
    : BlockStore(index->blocks().size()),
      file_(std::move(file)),
      index_(std::move(index)),
      margins_(margins) {
  const auto blocks = index_->blocks();
  for (size_t i = 0; i < blocks.size(); ++i) {
    const uint64_t end = i + 1 < blocks.size() ? blocks[i + 1].first_record : index_->size();
    const Span last = index_->span(end - 1);
    const uint64_t size = last.offset + last.size + margins.after - blocks[i].start.out;
    if (size / kDeflateBestRatio > file_->size()) throw_outside(end - 1);
    if (size > kLargestBlock) {
      throw Unsupported(message(locate(blocks[i].first_record), ": ", size,
                                " bytes were compressed as one deflate block, and the limit is ",
                                "4 GiB. Decompress the file, or compress it again with gzip"));
    }
    block_records_.push_back(blocks[i].first_record);
    block_sizes_.push_back(size);
  }
}

Layout RecordFile::layout() const {
  if (!compressed()) return Layout::plain(index_->size(), file_->size());
  Layout layout{.bounds = block_records_, .compressed = true};
  layout.bounds.push_back(index_->size());
  for (const uint64_t size : block_sizes_) layout.bytes += size;
  return layout;
}

void RecordFile::needs(Range records, Needs& needs) const {
  if (compressed()) {
    const size_t last = part_of(block_records_, records.end() - 1);
    for (size_t block = part_of(block_records_, records.first); block <= last; ++block) {
      needs.add(Block{this, block});
    }
  } else if (needs.wants_extents()) {
    const uint64_t begin = index_->span(records.first).offset - margins_.before;
    const Span last = index_->span(records.end() - 1);
    const uint64_t end = last.offset + last.size + margins_.after;
    if (begin < end) needs.add(Needs::Extent{file_.get(), begin, end - begin});
  }
}

std::string RecordFile::locate(uint64_t record) const {
  return message(file_->path(), ", record ", record, " at offset ",
                 index_->span(record).offset - margins_.before,
                 compressed() ? " of the decompressed data" : "");
}

uint64_t RecordFile::decoded_size(uint64_t block) const { return block_sizes_[block]; }

Buffer RecordFile::decode(uint64_t block, Inputs& inputs) const {
  const Bytes file = inputs.file(*file_);
  Buffer decoded(block_sizes_[block]);
  try {
    InflateStream stream(file, index_->compression(), index_->blocks()[block].start,
                         index_->window(block));
    for (std::span rest(decoded.data(), decoded.size()); !rest.empty();) {
      const size_t count = stream.read(rest);
      if (count == 0) throw CorruptData("the file is shorter than when it was indexed");
      rest = rest.subspan(count);
    }
  } catch (Error& error) {
    error.at("in the block that starts at " + locate(block_records_[block]));
    throw;
  }
  index_->check();
  return decoded;
}

void RecordFile::throw_outside(uint64_t record) const {
  index_->check();
  throw CorruptData(locate(record) + ": the index puts this record outside the file");
}

IndexPtr scan_file(const File& file, const Framing& framing, bool skip, const Stop& stop) {
  IndexPtr index;
  Inputs inputs;
  inputs.run([&] {
    const Bytes bytes = inputs.file(file);
    try {
      index = framing.scan(bytes, skip, stop);
    } catch (Error& error) {
      error.at(file.path());
      throw;
    }
  });
  return index;
}

}  // namespace batchmill
