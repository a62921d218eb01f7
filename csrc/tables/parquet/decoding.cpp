#include "tables/parquet/decoding.h"

#include "tables/parquet/encodings.h"
#include "tables/parquet/nesting.h"

namespace batchmill::tables::parquet {
namespace {

constexpr uint64_t kNowhere = UINT64_MAX;

// What ends a decoded buffer, and says where its arrays start. The text of strings is at its start.
struct Trailer {
  struct Array {
    uint64_t valid = kNowhere;
    uint64_t items = 0;
    uint64_t length = 0;
  };

  std::array<Array, kMaxDepth + 1> arrays;
  uint32_t text_size = 0;
  uint16_t gap = 0;
  bool has_indices = false;
};

const Trailer& trailer_of(Bytes decoded) {
  return *reinterpret_cast<const Trailer*>(decoded.last(sizeof(Trailer)).data());
}

Node node_of(Bytes decoded, const Trailer::Array& array) {
  return {array.valid == kNowhere ? nullptr : decoded.data() + array.valid,
          decoded.data() + array.items, 0, array.length};
}

// Moves values apart, to make room for those that are missing. Those are zeros, or as the ends of
// strings the same as the one before.
void spread(Buffer& items, size_t width, const Nesting::Level& level, bool are_ends) {
  if (level.missing.empty()) return;
  items.extend(level.missing.size() * width);
  uint8_t* const data = items.data() + (are_ends ? width : 0);
  uint64_t end = level.slots;
  uint64_t shift = level.missing.size();
  while (shift > 0) {
    const uint64_t hole = level.missing[shift - 1];
    std::memmove(data + ((hole + 1) * width), data + ((hole + 1 - shift) * width),
                 (end - hole - 1) * width);
    if (are_ends) {
      store(data + (hole * width), load<uint32_t>(items.data() + ((hole + 1 - shift) * width)));
    } else {
      std::memset(data + (hole * width), 0, width);
    }
    end = hole;
    --shift;
  }
}

class Assembly {
 public:
  Assembly(const Stored& leaf, const Chunk& chunk) : leaf_(leaf), chunk_(chunk), nesting_(leaf) {}

  void add(const PageHeader& header, Bytes stored, bool is_alone,
           const std::function<Bytes()>& dictionary) {
    const bool is_dictionary = header.kind == PageHeader::Kind::kDictionary;
    const Encoding encoding = is_dictionary ? Encoding::kPlain : header.encoding;
    const bool stays =
        is_alone && encoding == Encoding::kPlain && leaf_.physical != Physical::kBoolean;
    Buffer aside;
    // Room for what follows the values, so that they are not moved again.
    if (stays)
      main_.reserve(std::min(header.decoded_size, 1032 * stored.size()) +
                    (4 * std::min(header.values, stored.size())) + 1024);
    const PageParts page = open_page(header, stored, leaf_, chunk_, stays ? main_ : aside);
    const uint64_t count =
        is_dictionary ? values().slots = header.values : nesting_.add(page, header.values);
    if (stays) {
      keep_in_place(page.values.data() - main_.data(), count);
    } else if (header.has_indices() && !is_dictionary && is_alone) {
      trailer_.has_indices = true;
      decode_indices(page.values, count, main_);
    } else if (header.has_indices() && !is_dictionary) {
      look_up(page.values, count, dictionary());
    } else if (leaf_.width > 0) {
      decode_fixed(encoding, page.values, leaf_, count, main_);
    } else {
      decode_strings(encoding, page.values, count, main_, string_ends());
    }
  }

  uint64_t rows() { return nesting_.level(0).slots; }

  Buffer finish() && {
    const size_t lists = leaf_.filled.size();
    Trailer::Array& last = trailer_.arrays.at(lists);
    if (leaf_.width == 0 && !trailer_.has_indices) {
      trailer_.text_size = main_.size();
      spread(string_ends(), 4, values(), true);
      last.items = append(ends_.bytes());
    } else {
      spread(main_, trailer_.has_indices ? 4 : leaf_.width, values(), false);
      last.items = start_;
    }
    for (size_t number = 0; number <= lists; ++number) {
      Nesting::Level& level = nesting_.level(number);
      Trailer::Array& array = trailer_.arrays.at(number);
      array.length = level.slots;
      if (number < lists) {
        level.starts.push(static_cast<uint32_t>(nesting_.level(number + 1).slots));
        array.items = append(level.starts.bytes());
      }
      if (level.missing.empty()) continue;
      std::vector<uint8_t> bits(ceil_div(level.slots, 8), 0xff);
      for (const uint32_t slot : level.missing) bits[slot / 8] &= ~(1U << (slot % 8));
      array.valid = append(bits);
    }
    append({reinterpret_cast<const uint8_t*>(&trailer_), sizeof(trailer_)});
    return std::move(main_);
  }

 private:
  Nesting::Level& values() { return nesting_.level(leaf_.filled.size()); }

  Buffer& string_ends() {
    if (ends_.size() == 0) ends_.push(static_cast<uint32_t>(start_));
    return ends_;
  }

  void keep_in_place(uint64_t start, uint64_t count) {
    start_ = start;
    if (leaf_.width == 0) {
      trailer_.gap = 4;
      return find_plain_strings(main_.bytes(), start, count, string_ends());
    }
    ByteReader(main_.bytes()).skip(start + (count * leaf_.width));
    main_.truncate(start + (count * leaf_.width));
    if (values().missing.empty()) return;
    std::memmove(main_.data(), main_.data() + start, count * leaf_.width);
    main_.truncate(count * leaf_.width);
    start_ = 0;
  }

  void look_up(Bytes encoded, uint64_t count, Bytes dictionary) {
    Buffer indices;
    decode_indices(encoded, count, indices);
    const Node entries = node_of(dictionary, trailer_of(dictionary).arrays[0]);
    for (const uint64_t index : indices.as<uint32_t>()) {
      if (index >= entries.length)
        throw CorruptData("an index in it points outside its dictionary");
      if (leaf_.width > 0) {
        main_.append({entries.items + (index * leaf_.width), leaf_.width});
        continue;
      }
      const uint64_t first = load<uint32_t>(entries.items + (4 * index)) + uint64_t{4};
      main_.append(
          dictionary.first(load<uint32_t>(entries.items + (4 * index) + 4)).subspan(first));
      if (main_.size() > UINT32_MAX) throw Unsupported("its strings come to over 4 GiB");
      string_ends().push(static_cast<uint32_t>(main_.size()));
    }
  }

  // Gives where they start.
  uint64_t append(Bytes bytes) {
    main_.extend(-main_.size() % 8);
    main_.append(bytes);
    return main_.size() - bytes.size();
  }

  const Stored& leaf_;
  const Chunk& chunk_;
  Nesting nesting_;
  Buffer main_;         // Values, indices, or the text of strings.
  uint64_t start_ = 0;  // Where those start in it.
  Buffer ends_;
  Trailer trailer_;
};

}  // namespace

Buffer decode_pages(Bytes stored, const Stored& leaf, const Chunk& chunk, uint64_t rows,
                    const std::function<Bytes()>& dictionary) {
  Assembly assembly(leaf, chunk);
  ByteReader reader(stored);
  for (bool is_first = true; !reader.rest().empty(); is_first = false) {
    const PageHeader header(reader);
    const Bytes page = reader.take(header.size);
    if (!header.is_data()) continue;
    if (leaf.filled.empty() && header.values > rows) {
      throw CorruptData(message("it declares ", header.values, " values for ", rows, " rows"));
    }
    assembly.add(header, page, is_first && reader.rest().empty(), dictionary);
  }
  if (assembly.rows() != rows)
    throw CorruptData(message("it has ", assembly.rows(), " rows, not ", rows));
  return std::move(assembly).finish();
}

Buffer decode_dictionary(Bytes stored, const Stored& leaf, const Chunk& chunk) {
  ByteReader reader(stored);
  const PageHeader header(reader);
  if (header.kind != PageHeader::Kind::kDictionary) throw CorruptData("it is no dictionary");
  const Stored flat{{}, leaf.physical, leaf.width, 0, {}};
  Assembly assembly(flat, chunk);
  assembly.add(header, reader.take(header.size), true, {});
  return std::move(assembly).finish();
}

void open_pages(Bytes decoded, const Stored& leaf, Opened& opened) {
  const Trailer& trailer = trailer_of(decoded);
  for (size_t level = 0; level <= leaf.filled.size(); ++level) {
    opened.nodes[level] = node_of(decoded, trailer.arrays[level]);
  }
  opened.index_width = trailer.has_indices ? 4 : 0;
  opened.dictionary = {};
  opened.gap = trailer.gap;
  if (leaf.width == 0) opened.texts.assign(1, decoded.first(trailer.text_size));
}

void open_dictionary(Bytes decoded, Opened& opened) {
  const Trailer& trailer = trailer_of(decoded);
  opened.dictionary = node_of(decoded, trailer.arrays[0]);
  opened.gap = trailer.gap;
  if (trailer.gap > 0) opened.texts.assign(1, decoded.first(trailer.text_size));
}

}  // namespace batchmill::tables::parquet
