#include "records/published.h"

#include "base/error.h"
#include "codec/crc32c.h"

namespace batchmill::published {
namespace {

struct StoredBlock {
  IndexBlock block;
  PublishedBlock more;
};
static_assert(sizeof(StoredBlock) == 56, "this is a stored format");

constexpr size_t kChecksum = sizeof(uint32_t);

void push_varint(Buffer& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push(static_cast<uint8_t>(value | 0x80));
  out.push(static_cast<uint8_t>(value));
}

[[noreturn]] void throw_damaged(const File& tables) {
  throw CorruptData(tables.path() + ": this published index is damaged. Publish it again");
}

uint64_t take_varint(Bytes& bytes, const File& tables) {
  uint64_t value = 0;
  for (size_t i = 0; i < std::min<size_t>(bytes.size(), 9); ++i) {
    value |= uint64_t{bytes[i] & 0x7fU} << (7 * i);
    if (bytes[i] >= 0x80) continue;
    bytes = bytes.subspan(i + 1);
    return value;
  }
  throw_damaged(tables);
}

uint64_t records_of(const RecordIndex& index, size_t block) {
  const auto blocks = index.blocks();
  const uint64_t end = block + 1 < blocks.size() ? blocks[block + 1].first_record : index.size();
  return end - blocks[block].first_record;
}

}  // namespace

Encoded encode(const RecordFile& file, uint64_t table_offset) {
  const RecordIndex& index = file.index();
  const std::vector<uint64_t> bounds = file.layout().bounds;
  Encoded encoded;
  Buffer& tables = encoded.tables;
  for (size_t block = 0; block + 1 < bounds.size(); ++block) {
    const size_t table = tables.size();
    const uint64_t first = index.span(bounds[block]).offset - file.margins().before;
    AccessPoint start{first, first};
    if (file.compressed()) {
      start = index.blocks()[block].start;
      tables.append({index.window(block), start.window_size});
    }
    uint64_t end = start.out;
    for (uint64_t record = bounds[block]; record < bounds[block + 1]; ++record) {
      const Span span = index.span(record);
      push_varint(tables, span.offset - std::exchange(end, span.offset + span.size));
      push_varint(tables, span.size);
    }
    tables.push(crc32c(tables.bytes().subspan(table)));
    const uint64_t size = end + file.margins().after - start.out;
    encoded.blocks.push(
        StoredBlock{{bounds[block], start}, {size, table_offset + table, tables.size() - table}});
  }
  return encoded;
}

IndexPtr open(uint64_t records, Compression compression, Bytes blocks, FilePtr tables,
              std::vector<std::string> notes) {
  if (blocks.size() % sizeof(StoredBlock) != 0 || blocks.empty() != (records == 0)) {
    throw_damaged(*tables);
  }
  std::vector<IndexBlock> starts;
  std::vector<PublishedBlock> rest;
  for (; !blocks.empty(); blocks = blocks.subspan(sizeof(StoredBlock))) {
    const auto [block, more] = load<StoredBlock>(blocks.data());
    const bool is_last = blocks.size() == sizeof(StoredBlock);
    const uint64_t end = is_last ? records : load<uint64_t>(&blocks[sizeof(StoredBlock)]);
    // Each record takes two bytes of its table at least, which bounds what reading it allocates.
    if ((starts.empty() && block.first_record != 0) || end <= block.first_record ||
        !inside(more.table_offset, more.table_size, tables->size()) ||
        block.start.window_size > window_bytes(compression) ||
        more.table_size < block.start.window_size + kChecksum ||
        end - block.first_record > more.table_size / 2) {
      throw_damaged(*tables);
    }
    starts.push_back(block);
    rest.push_back(more);
  }
  return std::make_shared<RecordIndex>(records, compression, std::move(starts), std::move(rest),
                                       std::move(tables), std::move(notes));
}

const uint8_t* read_table(const RecordIndex& index, size_t block, Inputs& inputs, Buffer& spans) {
  const File& tables = *index.tables();
  const PublishedBlock& published = index.published(block);
  const AccessPoint& start = index.blocks()[block].start;
  const Bytes stored = inputs.bytes({&tables, published.table_offset, published.table_size});
  const Bytes table = stored.first(stored.size() - kChecksum);
  if (load<uint32_t>(&stored[table.size()]) != crc32c(table)) throw_damaged(tables);

  Bytes rest = table.subspan(start.window_size);
  uint64_t end = start.out;
  for (uint64_t left = records_of(index, block); left > 0; --left) {
    const uint64_t offset = end + take_varint(rest, tables);
    const uint64_t size = take_varint(rest, tables);
    spans.push(Span{offset, size});
    end = offset + size;
  }
  if (!rest.empty()) throw_damaged(tables);
  return table.data();
}

IndexPtr complete(const RecordIndex& index, const std::function<void()>& heed) {
  IndexBuilder builder(index.compression());
  const auto history = std::make_unique<InflateHistory>();
  Inputs inputs(heed);
  inputs.run([&] {
    for (size_t block = 0; block < index.blocks().size(); ++block) {
      if (inputs.crowded()) inputs.release();
      Buffer spans;
      const uint8_t* const window = read_table(index, block, inputs, spans);
      if (index.compression() != Compression::kNone) {
        const AccessPoint& start = index.blocks()[block].start;
        std::copy_n(window, start.window_size, history->begin());
        builder.start_block(start, *history);
      }
      for (const Span span : spans.as<Span>()) {
        if (span.size > kLargestRecord) throw_damaged(*index.tables());
        builder.add(span);
      }
    }
  });
  for (const std::string& note : index.notes()) builder.add_note(note);
  return std::move(builder).finish();
}

}  // namespace batchmill::published
