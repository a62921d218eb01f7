#include "tables/parquet/page_table.h"

#include <algorithm>

#include "order/random.h"
#include "sources/inputs.h"
#include "tables/parquet/encodings.h"
#include "tables/parquet/thrift.h"

namespace batchmill::tables::parquet {
namespace {

constexpr uint64_t kUsualHeader = 256;
constexpr uint64_t kLargestHeader = 16 << 20;

class PageFinder {
 public:
  PageFinder(const File& file, const Stored& leaf, Inputs& inputs)
      : file_(file), leaf_(leaf), inputs_(inputs) {}

  void add_group(uint32_t group, const Chunk& chunk, uint64_t rows) {
    group_ = group;
    page_ = 0;
    const size_t first = runs_.size();
    if (chunk.index_size == 0 || !follow_index(chunk, rows)) {
      runs_.resize(first);
      follow_headers(chunk, rows);
    }
    uint64_t found = 0;
    for (const PageRun& run : std::span(runs_).subspan(first)) found += run.rows;
    if (found != rows) throw CorruptData(message("its pages have ", found, " rows, not ", rows));
  }

  std::string place() const {
    return message(file_.path(), ", row group ", group_, ", column ", quote(leaf_.name), ", page ",
                   page_);
  }

  std::vector<PageRun> take() && { return std::move(runs_); }

 private:
  // Valid until the next call. A mapping would read far around each header.
  Bytes read(uint64_t offset, uint64_t size) {
    if (!inside(offset, size, file_.size()))
      throw CorruptData("it lies outside the file, which may be cut");
    inputs_.heed();
    if (file_.remote()) {
      inputs_.release();
      return inputs_.bytes({&file_, offset, size});
    }
    held_.truncate(0);
    file_.read(offset, {held_.extend(size), size});
    return held_.bytes();
  }

  uint64_t estimate(uint64_t bytes, uint64_t values, bool has_indices) const {
    if (has_indices) return (4 * values) + 256;
    return (leaf_.width > 0 ? std::max(leaf_.width * values, bytes) : bytes + (4 * values)) + 256;
  }

  // Gives false for an index that does not fit its chunk.
  bool follow_index(const Chunk& chunk, uint64_t rows) {
    std::vector<std::array<uint64_t, 4>> pages;  // By field: the offset, the size, the first row.
    ByteReader reader(read(chunk.index_offset, chunk.index_size));
    Thrift(reader).fields([&](int64_t id, Thrift& list) {
      if (id != 1) return;
      list.items([&](Thrift& page) {
        pages.emplace_back();
        page.fields([&](int64_t field, Thrift& value) {
          if (field >= 1 && field <= 3) pages.back().at(field) = value.count();
        });
      });
    });
    if (pages.empty() || pages[0][3] != 0 || pages[0][1] < chunk.offset) return false;
    const auto decoded = [&](uint64_t size) {
      return scaled(std::min(size, chunk.size), chunk.decoded_size, chunk.size + 1);
    };
    const uint64_t dictionary = pages[0][1] - chunk.offset;
    if (dictionary > 0)
      runs_.push_back({chunk.offset, dictionary, 0, decoded(dictionary), group_, 0});
    for (size_t i = 0; i < pages.size(); ++i) {
      const auto [unused, offset, size, first] = pages[i];
      const uint64_t end = i + 1 < pages.size() ? pages[i + 1][3] : rows;
      if (end <= first || end > rows || !inside(offset, size, file_.size())) return false;
      const bool has_indices = dictionary > 0 && i < chunk.indexed_pages;
      const uint64_t values = scaled(chunk.values, end - first, rows);
      runs_.push_back({offset, size, end - first, estimate(decoded(size), values, has_indices),
                       group_, has_indices ? 1U : 0U});
    }
    return true;
  }

  // Moves `offset` past it. Statistics can make a header of any size.
  PageHeader header_at(uint64_t& offset) {
    const uint64_t left = file_.size() - std::min(offset, file_.size());
    for (uint64_t size = kUsualHeader;; size *= 32) {
      ByteReader reader(read(offset, std::min(size, left)));
      try {
        const PageHeader header(reader);
        offset += std::min(size, left) - reader.rest().size();
        return header;
      } catch (const CorruptData&) {
        if (size >= std::min(left, kLargestHeader / 4)) throw;
      }
    }
  }

  // Some old writers left the dictionary's header out of a chunk's size, so the values tell the
  // end.
  void follow_headers(const Chunk& chunk, uint64_t rows) {
    const size_t first = runs_.size();
    for (uint64_t offset = chunk.offset, values = 0; values < chunk.values;) {
      const uint64_t start = offset;
      const PageHeader header = header_at(offset);
      if (!inside(offset, header.size, file_.size()) || header.size > chunk.size) {
        throw CorruptData(message("it declares ", header.size, " bytes, which are not there"));
      }
      if (header.decoded_size > std::max(chunk.decoded_size, kLargestHeader)) {
        throw CorruptData(message("it declares ", header.decoded_size,
                                  " bytes, of a column that has ", chunk.decoded_size));
      }
      PageRun run{start, offset + header.size - start, 0, 0, group_, 0};
      if (header.kind == PageHeader::Kind::kDictionary) {
        run.decoded_size = estimate(header.decoded_size, header.values, false);

        runs_.push_back(run);
      } else if (header.is_data() && header.values > 0) {
        run.decoded_size = estimate(header.decoded_size, header.values, header.has_indices());
        run.has_indices = header.has_indices() ? 1 : 0;
        run.rows = header.values == chunk.values ? rows : header.values;
        const bool goes_on = !leaf_.filled.empty() && header.values != chunk.values &&
                             count_rows(header, offset, chunk, run.rows);
        if (goes_on && (runs_.size() == first || runs_.back().rows == 0))
          throw CorruptData("it starts inside a row");
        goes_on ? join(run) : runs_.push_back(run);
        values += header.values;
        ++page_;
      }
      offset += header.size;
    }
  }

  // Of a page of lists. Gives whether it starts inside one.
  bool count_rows(const PageHeader& header, uint64_t offset, const Chunk& chunk, uint64_t& rows) {
    Buffer memory;
    Buffer repeated;
    const Bytes levels =
        header.kind == PageHeader::Kind::kDataV2
            ? read(offset, std::min(header.repetition_bytes, header.size))
            : open_page(header, read(offset, header.size), leaf_, chunk, memory).repetition;
    if (header.values > chunk.values)
      throw CorruptData("it declares more values than its column has");
    decode_levels(levels, leaf_.filled.size(), header.values, repeated);
    rows = std::ranges::count(repeated.bytes(), 0);
    return repeated.data()[0] != 0;
  }

  void join(const PageRun& next) {
    PageRun& run = runs_.back();
    run.size = next.offset + next.size - run.offset;
    run.rows += next.rows;
    run.decoded_size += next.decoded_size;
    run.has_indices |= next.has_indices;
  }

  const File& file_;
  const Stored& leaf_;
  Inputs& inputs_;
  Buffer held_;
  std::vector<PageRun> runs_;
  uint32_t group_ = 0;
  uint64_t page_ = 0;
};

}  // namespace

std::vector<PageRun> find_pages(const File& file, const Footer& footer, size_t leaf,
                                const Stop& stop) {
  Inputs inputs([&] { stop.throw_if_requested(); });
  PageFinder finder(file, footer.leaves.at(leaf), inputs);
  try {
    for (uint32_t group = 0; group < footer.rows.size(); ++group) {
      if (footer.rows[group] > 0)
        finder.add_group(group, footer.chunk(group, leaf), footer.rows[group]);
    }
  } catch (Error& error) {
    error.at(finder.place());
    throw;
  }
  return std::move(finder).take();
}

}  // namespace batchmill::tables::parquet
