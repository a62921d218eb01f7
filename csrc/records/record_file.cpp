#include "records/record_file.h"

#include "base/error.h"
#include "order/random.h"
#include "records/long_frames.h"
#include "records/published.h"
#include "sources/scrolls.h"

namespace batchmill {
namespace {

constexpr uint64_t kLargestBlock = uint64_t{1} << 32;
uint64_t best_ratio(Compression compression) {
  return compression == Compression::kZstd ? 1 << 16 : 1032;
}

}  // namespace

RecordFile::RecordFile(FilePtr file, IndexPtr index, Framing::Margins margins)
    : BlockStore(2 * index->blocks().size()),
      file_(std::move(file)),
      index_(std::move(index)),
      margins_(margins) {
  const auto blocks = index_->blocks();
  for (size_t i = 0; i < blocks.size(); ++i) {
    const uint64_t end = i + 1 < blocks.size() ? blocks[i + 1].first_record : index_->size();
    const Span last = index_->span(end - 1);
    const uint64_t size = index_->tables() != nullptr
                              ? index_->published(i).size
                              : last.offset + last.size + margins.after - blocks[i].start.out;
    const bool is_plain = index_->compression() == Compression::kNone;
    if (is_plain ? !inside(blocks[i].start.in, size, file_->size())
                 : size / best_ratio(index_->compression()) > file_->size() ||
                       blocks[i].start.in > file_->size()) {
      throw_outside(end - 1);
    }
    if (!is_plain && size > kLargestBlock) {
      throw Unsupported(message(locate(blocks[i].first_record), ": ", size,
                                " bytes were compressed as one deflate block, and the limit is ",
                                "4 GiB. Decompress the file, or compress it again with gzip"));
    }
    block_records_.push_back(blocks[i].first_record);
    block_sizes_.push_back(size);
    if (!blocks[i].start.is_inside_frame()) {
      streams_.push_back(i);
    } else if (i > 0 && index_->compression() == Compression::kZstd &&
               blocks[i].start.out >= blocks[i - 1].start.out + block_sizes_[i - 1]) {
      decoder_bytes_ = std::max(decoder_bytes_, blocks[i].start.decoder_bytes());
    } else {
      throw_outside(end - 1);
    }
  }
  if (decoder_bytes_ == 0) streams_ = {};
}

RecordFile::~RecordFile() {
  if (!streams_.empty()) long_frames::forget(key(0), key(block_sizes_.size() - 1));
}

Layout RecordFile::layout() const {
  if (!compressed()) return Layout::plain(index_->size(), file_->size());
  Layout layout{.bounds = block_records_, .compressed = true};
  layout.bounds.push_back(index_->size());
  for (const uint64_t size : block_sizes_) layout.bytes += size;
  layout.streams = {streams_, layout.blocks(), decoder_bytes_};
  return layout;
}

void RecordFile::needs(Range records, Needs& needs) const {
  if (needs.first_round() != nullptr) return;
  if (in_blocks()) {
    if (!compressed() && !needs.wants_plain_blocks()) return;
    const size_t last = part_of(block_records_, records.end() - 1);
    for (size_t block = part_of(block_records_, records.first); block <= last; ++block) {
      const bool is_apart = needs.shuffled() && !compressed();
      needs.add(is_apart ? spans_of(block) : Block{this, block});
      if (is_apart) needs.add(stored(block));
    }
  } else if (needs.wants_extents()) {
    const uint64_t begin = index_->span(records.first).offset - margins_.before;
    const Span last = index_->span(records.end() - 1);
    const uint64_t end = last.offset + last.size + margins_.after;
    if (begin < end) needs.add(Extent{file_.get(), begin, end - begin});
  }
}

std::string RecordFile::locate(uint64_t record) const {
  if (index_->tables() != nullptr)
    return message(file_->path(), ", record ", record, " of the published index");
  return message(file_->path(), ", record ", record, " at offset ",
                 index_->span(record).offset - margins_.before,
                 compressed() ? " of the decompressed data" : "");
}

uint64_t RecordFile::records_in(size_t block) const {
  const bool is_last = block + 1 == block_records_.size();
  return (is_last ? index_->size() : block_records_[block + 1]) - block_records_[block];
}

uint64_t RecordFile::decoded_size(uint64_t block) const {
  if (block >= block_sizes_.size()) return records_in(block - block_sizes_.size()) * sizeof(Span);
  return block_sizes_[block] + (index_->tables() != nullptr ? records_in(block) * sizeof(Span) : 0);
}

// A compressed block's last record runs on past the next block's start. How far is an estimate.
Extent RecordFile::stored(size_t block) const {
  constexpr uint64_t kDeflateTables = 4096;
  const auto blocks = index_->blocks();
  const AccessPoint& start = blocks[block].start;
  if (!compressed()) return {file_.get(), start.in, block_sizes_[block]};
  uint64_t end = file_->size();
  if (block + 1 < blocks.size()) {
    const AccessPoint& next = blocks[block + 1].start;
    const uint64_t decoded = std::max<uint64_t>(next.out - start.out, 1);
    const uint64_t beyond = block_sizes_[block] - std::min(decoded, block_sizes_[block]);
    const uint64_t packed = std::min(next.in - start.in, decoded);
    const uint64_t early = next.is_inside_frame() ? kBlockBytes / 2 : 0;
    end = std::min(
        end, next.in + kDeflateTables + scaled(beyond + (beyond / 4) + early, packed, decoded));
  }
  const uint64_t begin = start.in - std::min<uint64_t>(start.in, 1);  // They may share a byte.
  return {file_.get(), begin, std::max(begin, end) - begin};
}

void RecordFile::add_stored(uint64_t block, std::vector<Extent>& extents) const {
  if (block < block_sizes_.size()) extents.push_back(stored(block));
  if (const File* const tables = index_->tables()) {
    const PublishedBlock& published = index_->published(block % block_sizes_.size());
    extents.push_back({tables, published.table_offset, published.table_size});
  }
}

Buffer RecordFile::decode(uint64_t block, Inputs& inputs) const {
  Buffer decoded;
  decoded.reserve(decoded_size(block));
  if (block >= block_sizes_.size()) {
    published::read_table(*index_, block - block_sizes_.size(), inputs, decoded);
    return decoded;
  }
  const uint8_t* const window = index_->tables() != nullptr
                                    ? published::read_table(*index_, block, inputs, decoded)
                                    : index_->window(block);
  if (!compressed()) {
    decoded.append(inputs.bytes(stored(block)));
    return decoded;
  }
  try {
    decoded = decode_frames(block, window, inputs, std::move(decoded));
  } catch (Error& error) {
    error.at("in the block that starts at " + locate(block_records_[block]));
    throw;
  }
  index_->check();
  return decoded;
}

// Appends them to `decoded`.
Buffer RecordFile::decode_frames(size_t block, const uint8_t* window, Inputs& inputs,
                                 Buffer decoded) const {
  const auto blocks = index_->blocks();
  const auto after = std::ranges::upper_bound(streams_, block);
  const size_t first = streams_.empty() ? block : after[-1];
  const size_t last =
      streams_.empty() ? block : (after == streams_.end() ? blocks.size() : *after) - 1;
  if (first == last) {
    open_stream(scroll_within(stored(block), inputs), index_->compression(), blocks[block].start,
                window)
        ->read_all({decoded.extend(block_sizes_[block]), block_sizes_[block]});
    return decoded;
  }
  const auto decode = [&](auto& decoder, uint64_t from, uint64_t to, const auto& take) {
    Scroll file =
        from == to ? scroll_within(stored(block), inputs) : scroll_through(*file_, inputs);
    if (!decoder) decoder = open_stream(file, Compression::kZstd, blocks[first].start);
    decoder->read_from(std::move(file));
    for (size_t own = from - key(0); key(own) <= to; ++own) {
      if (inputs.heed) inputs.heed();
      Buffer frames(std::max<uint64_t>(block_sizes_[own], 1));
      while (const uint64_t gap = blocks[own].start.out - decoder->decoded()) {
        decoder->read_all({frames.data(), std::min(gap, frames.size())});
      }
      frames.truncate(block_sizes_[own]);
      decoder->read_all({frames.data(), frames.size()});
      take(key(own), std::move(frames));
    }
    decoder->read_from(Bytes());
  };
  Buffer frames =
      long_frames::read({key(first), key(last), decoder_bytes_}, key(block), decode, inputs.heed);
  if (decoded.size() == 0) return frames;
  decoded.append(frames.bytes());
  return decoded;
}

void RecordFile::throw_outside(uint64_t record) const {
  index_->check();
  throw CorruptData(locate(record) + ": the index puts this record outside the file");
}

IndexPtr scan_file(const File& file, const Framing& framing, bool skip, const Stop& stop) {
  IndexPtr index;
  Inputs inputs([&] { stop.throw_if_requested(); });
  inputs.run([&] {
    try {
      index = framing.scan(scroll_through(file, inputs), skip, stop);
    } catch (Error& error) {
      error.at(file.path());
      throw;
    }
  });
  return index;
}

}  // namespace batchmill
