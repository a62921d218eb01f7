#include "tables/parquet/footer.h"

#include <array>

#include "tables/parquet/thrift.h"

namespace batchmill::tables::parquet {
namespace {

constexpr uint64_t kMostRows = uint64_t{1} << 48;

[[noreturn]] void throw_encrypted() {
  throw Unsupported("it is encrypted. Decrypt it with pyarrow, and write it again");
}

// Turns the schema, a tree that is listed depth first, into leaves.
class SchemaWalk {
 public:
  explicit SchemaWalk(std::vector<Stored>& leaves) : leaves_(leaves) {}

  void add(Thrift& element) {
    constexpr std::array<uint64_t, 7> kWidths{1, 4, 8, 12, 4, 8, 0};
    std::string name;
    std::optional<uint64_t> physical;
    uint64_t length = 0;
    uint64_t repetition = 0;
    uint64_t children = 0;
    element.fields([&](int64_t id, Thrift& value) {
      if (id == 1) physical = value.count();
      if (id == 2) length = value.number();
      if (id == 3) repetition = value.count();
      if (id == 4) name = as_text(value.binary());
      if (id == 5) children = value.count();
    });
    while (open_.size() > 1 && open_.back().second == 0) open_.pop_back();
    if (open_.empty()) {
      open_.emplace_back(Stored(), children);
      return;
    }
    Stored own = open_.back().first;
    --open_.back().second;
    own.name += (open_.size() > 1 ? "." : "") + name;
    if (repetition > 0) ++own.most_defined;
    if (repetition == 2) own.filled.push_back(own.most_defined);
    if (children > 0 || !physical) {
      if (open_.size() > 100) throw Unsupported("its schema nests over 100 deep");
      open_.emplace_back(std::move(own), children);
      return;
    }
    if (*physical > kWidths.size() || (*physical == kWidths.size() && length - 1 > INT32_MAX)) {
      throw CorruptData("its schema is damaged");
    }
    own.physical = static_cast<Physical>(*physical);
    own.width = own.physical == Physical::kFixedLength ? length : kWidths.at(*physical);
    leaves_.push_back(std::move(own));
  }

 private:
  std::vector<Stored>& leaves_;
  std::vector<std::pair<Stored, uint64_t>> open_;  // Each with its children that are to come.
};

// The bit of the level that is missing at this definition level. An empty list is not.
uint8_t missing_at(const Stored& leaf, size_t defined) {
  for (size_t level = 0; level < std::min<size_t>(leaf.filled.size(), 7); ++level) {
    if (defined < leaf.filled[level]) return defined + 1 < leaf.filled[level] ? 1 << level : 0;
  }
  return defined < leaf.most_defined ? 1 << std::min<size_t>(leaf.filled.size(), 7) : 0;
}

void note_missing(const Stored& leaf, std::optional<int64_t> nulls,
                  const std::vector<uint64_t>& histogram, Chunk& chunk) {
  const bool is_counted = histogram.size() == size_t{leaf.most_defined} + 1;
  for (size_t defined = 0; defined < leaf.most_defined && chunk.values > 0; ++defined) {
    if (is_counted ? histogram[defined] == 0 : nulls == 0) continue;
    // In lists, the count of nulls takes in the empty ones.
    (is_counted || leaf.filled.empty() ? chunk.has_missing : chunk.may_have_missing) |=
        missing_at(leaf, defined);
  }
}

uint64_t pages_with_indices(Thrift& counts) {
  uint64_t pages = 0;
  counts.items([&](Thrift& entry) {
    std::array<uint64_t, 4> said{};  // The kind of page, the encoding, and how many.
    entry.fields([&](int64_t id, Thrift& value) {
      if (id >= 1 && id <= 3) said.at(id) = value.count();
    });
    if (said[1] != 2 && (said[2] == 2 || said[2] == 8)) pages += said[3];
  });
  return pages;
}

void read_metadata(Thrift& metadata, const Stored& leaf, Chunk& chunk) {
  std::optional<int64_t> nulls;
  std::vector<uint64_t> histogram;
  int64_t dictionary = 0;
  metadata.fields([&](int64_t id, Thrift& value) {
    if (id == 4) chunk.codec = static_cast<Codec>(std::min<uint64_t>(value.count(), 255));
    if (id == 5) chunk.values = value.count();
    if (id == 6) chunk.decoded_size = value.count();
    if (id == 7) chunk.size = value.count();
    if (id == 9) chunk.offset = value.number();
    if (id == 11) dictionary = value.number();
    if (id == 13) chunk.indexed_pages = pages_with_indices(value);
    if (id != 12 && id != 16) return;
    value.fields([&](int64_t inner, Thrift& statistic) {
      if (inner == 3 && id == 12) nulls = statistic.number();
      if (inner == 3 && id == 16)
        statistic.items([&](Thrift& n) { histogram.push_back(n.count()); });
    });
  });
  if (dictionary > 0) chunk.offset = std::min<uint64_t>(chunk.offset, dictionary);
  note_missing(leaf, nulls, histogram, chunk);
}

Chunk read_chunk(Thrift& column, const Stored& leaf) {
  Chunk chunk;
  column.fields([&](int64_t id, Thrift& value) {
    if (id == 1 && !value.binary().empty()) {
      throw Unsupported("it only lists the row groups of other files. Open those");
    }
    if (id == 3) read_metadata(value, leaf, chunk);
    if (id == 4) chunk.index_offset = value.number();
    if (id == 5) chunk.index_size = value.count();
    if (id == 8) throw_encrypted();
  });
  return chunk;
}

}  // namespace

Footer::Footer(Bytes thrift) {
  ByteReader reader(thrift);
  uint64_t total = 0;
  const auto read_group = [&](Thrift& group) {
    size_t leaf = 0;
    rows.push_back(0);
    group.fields([&](int64_t id, Thrift& value) {
      if (id == 3) rows.back() = value.count();
      if (id != 1) return;
      value.items([&](Thrift& column) {
        if (leaf == leaves.size()) throw CorruptData("a row group has too many columns");
        chunks.push_back(read_chunk(column, leaves[leaf++]));
      });
    });
    if (rows.back() == 0) chunks.resize(rows.size() * leaves.size());
    total += rows.back();
    if (chunks.size() != rows.size() * leaves.size() || std::max(rows.back(), total) > kMostRows) {
      throw CorruptData("a row group lacks columns, or has impossibly many rows");
    }
  };
  Thrift(reader).fields([&](int64_t id, Thrift& value) {
    const Bytes before = reader.rest();
    if (id == 2 && rows.empty()) {
      SchemaWalk walk(leaves);
      value.items([&](Thrift& element) { walk.add(element); });
    }
    if (id == 4) value.items(read_group);
    if (id == 5) value.items([](Thrift& /*pair*/) {});
    if (id == 8) throw_encrypted();
    if (id == 2 || id == 5) schema += as_text(before.first(before.size() - reader.rest().size()));
  });
}

}  // namespace batchmill::tables::parquet
