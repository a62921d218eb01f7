#include "tables/arrow/ipc.h"

#include <algorithm>
#include <map>

#include "codec/byte_reader.h"
#include "tables/arrow/flatbuffer.h"

namespace batchmill::tables::arrow {
namespace {

// The numbers are the format's.
enum Header : uint8_t { kSchema = 1, kDictionaryBatch, kRecordBatch };
constexpr std::string_view kFileMark = "ARROW1";
constexpr uint64_t kLongest = uint64_t{1} << 48;

// The record batch in a message, if it has one.
std::optional<FlatTable> batch_in(const FlatTable& root) {
  const auto header = root.table(2);
  if (!header || root.number<uint8_t>(1) == kRecordBatch) return header;
  return root.number<uint8_t>(1) == kDictionaryBatch ? header->table(1) : std::nullopt;
}

// Each entry is the offset of a body, the size of some metadata and that, and for a compressed body
// the size that each buffer starts with. The first is the schema's, or a file's footer.
class MessageFinder {
 public:
  MessageFinder(const File& file, const Stop& stop)
      : file_(file), inputs_([&] { stop.throw_if_requested(); }) {}

  Buffer find() && {
    if (!as_text(read(0, std::min<uint64_t>(file_.size(), 8)).bytes()).starts_with(kFileMark)) {
      for (uint64_t offset = 0; offset < file_.size();) offset = add_message(offset);
      return std::move(found_);
    }
    const Buffer end = read(file_.size() - 10, 10);
    if (!as_text(end.bytes()).ends_with(kFileMark))
      throw CorruptData("it is cut: it lacks the footer");
    const uint64_t size = load<uint32_t>(end.data());
    const Buffer footer = read(file_.size() - 10 - size, size);
    add_entry(0, footer.bytes());
    for (const size_t list : {2, 3}) {
      const Bytes blocks = FlatTable(footer.bytes()).vector(list, 24);
      for (size_t at = 0; at < blocks.size(); at += 24) add_message(load<uint64_t>(&blocks[at]));
    }
    return std::move(found_);
  }

 private:
  Buffer read(uint64_t offset, uint64_t size) {
    if (!inside(offset, size, file_.size()))
      throw CorruptData(message("it is cut or damaged at offset ", offset));
    inputs_.heed();
    Buffer bytes;
    inputs_.run([&] {
      if (!file_.remote()) return file_.read(offset, {bytes.extend(size), size});
      bytes.append(inputs_.bytes({&file_, offset, size}));
    });
    return bytes;
  }

  void add_entry(uint64_t body, Bytes metadata) {
    found_.push(body);
    found_.push<uint64_t>(metadata.size());
    found_.append(metadata);
  }

  // Gives where the next one starts. Old writers put no marker before the size.
  uint64_t add_message(uint64_t offset) {
    constexpr uint64_t kUsual = 2048;
    Buffer head = read(offset, std::clamp<uint64_t>(file_.size() - offset, 4, kUsual));
    ByteReader reader(head.bytes());
    uint64_t size = reader.little_endian(4);
    if (size == UINT32_MAX) size = reader.little_endian(4);
    const uint64_t prefix = head.size() - reader.rest().size();
    if (size == 0) {
      if (offset + prefix == file_.size()) return file_.size();
      throw CorruptData(message("it goes on after its end, at offset ", offset));
    }
    if (prefix + size > head.size()) head = read(offset, prefix + size);
    const Bytes metadata = head.bytes().subspan(prefix, size);
    const FlatTable root(metadata);
    const uint64_t body = offset + prefix + size;
    if (!inside(body, root.number<uint64_t>(3), file_.size())) {
      throw CorruptData(message("it is cut inside the batch at offset ", offset));
    }
    add_entry(body, metadata);
    if (const auto batch = batch_in(root); batch && batch->table(3)) {
      const Bytes buffers = batch->vector(2, 16);
      for (size_t at = 0; at < buffers.size(); at += 16) {
        const bool is_empty = load<uint64_t>(&buffers[at + 8]) == 0;
        found_.push(is_empty ? 0
                             : load<uint64_t>(read(body + load<uint64_t>(&buffers[at]), 8).data()));
      }
    }
    return body + root.number<uint64_t>(3);
  }

  const File& file_;
  Inputs inputs_;
  Buffer found_;
};

class MessageReader {
 public:
  MessageReader(Batches& batches, Bytes messages) : batches_(batches), reader_(messages) {}

  void read() {
    if (reader_.rest().empty()) return;
    const bool is_footer = reader_.little_endian(8) == 0;
    const auto schema = FlatTable(reader_.take(reader_.little_endian(8))).table(is_footer ? 1 : 2);
    if (!schema) throw CorruptData("it has no schema");
    if (schema->number<int16_t>(0) != 0) throw Unsupported("it is big-endian");
    schema->tables(1, [&](const FlatTable& field) { add_field(field, 0); });
    batches_.fields = fields_.size();
    while (!reader_.rest().empty()) {
      body_ = reader_.little_endian(8);
      const FlatTable root(reader_.take(reader_.little_endian(8)));
      const auto batch = batch_in(root);
      if (!batch) throw CorruptData("it has a message that is no batch");
      if (root.number<uint8_t>(1) == kDictionaryBatch) {
        add_dictionary(root.table(2).value(), *batch);
      } else {
        add_batch(*batch);
      }
    }
  }

 private:
  struct Field {
    uint32_t buffers = 0;
    bool is_view = false;  // It has any number more.
    std::optional<int64_t> dictionary;
  };

  // By the number of the type.
  static Field stored_as(const FlatTable& field) {
    switch (field.number<uint8_t>(2)) {
      case 1:   // Null
      case 22:  // RunEndEncoded
        return {0, false, {}};
      case 13:  // Struct
      case 16:  // FixedSizeList
        return {1, false, {}};
      case 14:  // Union, sparse or dense
        return {field.table(3) && field.table(3)->number<int16_t>(0) == 1 ? 2U : 1U, false, {}};
      case 4:   // Binary
      case 5:   // Utf8
      case 19:  // LargeBinary
      case 20:  // LargeUtf8
      case 25:  // ListView
      case 26:  // LargeListView
        return {3, false, {}};
      case 23:  // BinaryView
      case 24:  // Utf8View
        return {2, true, {}};
      default:
        return {2, false, {}};
    }
  }

  void add_field(const FlatTable& field, int depth) {
    if (depth > 64 || fields_.size() > 1'000'000)
      throw Unsupported("its schema is too deep or too large");
    if (const auto encoding = field.table(4)) {
      fields_.push_back({2, false, encoding->number<int64_t>(0)});
      values_[encoding->number<int64_t>(0)] = stored_as(field);
      return;
    }
    fields_.push_back(stored_as(field));
    field.tables(5, [&](const FlatTable& child) { add_field(child, depth + 1); });
  }

  // Of its first fields.
  void add_arrays(const FlatTable& batch, std::span<const Field> fields,
                  std::vector<Batches::Array>& arrays) {
    uint64_t buffer = batches_.buffers.size();
    add_buffers(batch);
    ByteReader nodes(batch.vector(1, 16));
    ByteReader more(batch.vector(4, 8));
    for (const Field& field : fields) {
      Batches::Array array{nodes.little_endian(8), 0, nodes.little_endian(8), buffer,
                           field.buffers};
      if (field.is_view) array.buffers += more.little_endian(8) % (1U << 31);
      buffer += array.buffers;
      if (array.length > kLongest || buffer > batches_.buffers.size())
        throw CorruptData("a batch does not fit its schema");
      if (const auto found = field.dictionary ? latest_.find(*field.dictionary) : latest_.end();
          found != latest_.end()) {
        array.dictionary = found->second;
      }
      arrays.push_back(array);
    }
  }

  void add_buffers(const FlatTable& batch) {
    const auto compression = batch.table(3);
    const auto codec = compression && compression->number<uint8_t>(0) == 1 ? Batches::Codec::kZstd
                                                                           : Batches::Codec::kLz4;
    for (ByteReader listed(batch.vector(2, 16)); !listed.rest().empty();) {
      Batches::Place place{body_ + listed.little_endian(8), listed.little_endian(8)};
      place.decoded_size = place.size;
      if (const uint64_t declared = compression ? reader_.little_endian(8) : 0;
          compression && place.size > 0) {
        place = {place.offset + 8, place.size - 8, declared, codec};
        if (declared == UINT64_MAX) place = {place.offset, place.size, place.size};
      }
      if (!inside(place.offset, place.size, batches_.file->size()) ||
          place.decoded_size / 32768 > place.size) {
        throw CorruptData(
            message("a buffer of the batch at offset ", body_, " has an impossible size"));
      }
      batches_.buffers.push_back(place);
    }
  }

  void add_batch(const FlatTable& batch) {
    const auto rows = batch.number<uint64_t>(0);
    const size_t first_array = batches_.arrays.size();
    const size_t first_buffer = batches_.buffers.size();
    add_arrays(batch, fields_, batches_.arrays);
    if (!fields_.empty() && batches_.arrays[first_array].length != rows) {
      throw CorruptData(message("the batch at offset ", body_, " and its arrays differ in rows"));
    }
    // A row takes a bit at least, unless all its values are nulls or runs.
    uint64_t most = uint64_t{1} << 31;
    for (const auto& place : std::span(batches_.buffers).subspan(first_buffer)) {
      most = std::max(most, 8 * place.decoded_size);
    }
    if (rows > std::min(most, kLongest) || batches_.bounds.back() > kLongest)
      throw CorruptData("it has impossibly many rows");
    batches_.bounds.push_back(batches_.bounds.back() + rows);
  }

  void add_dictionary(const FlatTable& header, const FlatTable& batch) {
    if (header.number<uint8_t>(2) != 0) {
      throw Unsupported("its dictionaries grow from batch to batch");
    }
    const auto id = header.number<int64_t>(0);
    latest_[id] = batches_.dictionaries.size();
    add_arrays(batch, {&values_[id], 1}, batches_.dictionaries);
  }

  Batches& batches_;
  ByteReader reader_;
  uint64_t body_ = 0;
  std::vector<Field> fields_;
  std::map<int64_t, Field> values_;     // Of each dictionary.
  std::map<int64_t, uint32_t> latest_;  // Of each, its number among the batches'.
};

}  // namespace

Buffer find_messages(const File& file, const Stop& stop) {
  try {
    return MessageFinder(file, stop).find();
  } catch (Error& error) {
    error.at(file.path());
    throw;
  }
}

BatchesPtr read_messages(FilePtr file, Bytes messages) {
  auto batches = std::make_shared<Batches>();
  batches->file = std::move(file);
  try {
    MessageReader(*batches, messages).read();
  } catch (Error& error) {
    error.at(batches->file->path());
    throw;
  }
  return batches;
}

}  // namespace batchmill::tables::arrow
