#include "tables/parquet/pages.h"

#include "tables/parquet/decoding.h"
#include "tables/parquet/page.h"

namespace batchmill::tables::parquet {

Pages::Pages(FilePtr file, FooterPtr footer, size_t leaf, std::vector<PageRun> runs)
    : BlockStore(runs.size()),
      file_(std::move(file)),
      footer_(std::move(footer)),
      leaf_(leaf),
      runs_(std::move(runs)),
      firsts_(footer_->rows.size()) {
  for (uint32_t i = 0; i < runs_.size(); ++i) {
    PageRun& run = runs_[i];
    if (run.group >= firsts_.size() || run.rows > footer_->rows[run.group] ||
        !inside(run.offset, run.size, file_->size())) {
      throw CorruptData(file_->path() + ": its index puts a page outside the file");
    }
    run.decoded_size = std::min<uint64_t>(run.decoded_size, uint64_t{1} << 36);
    if (i == 0 || run.group != runs_[i - 1].group) firsts_[run.group] = i;
    if (run.rows == 0) continue;
    pieces_.push_back(i);
    bounds_.push_back(bounds_.back() + run.rows);
  }
}

Pieces::Cost Pages::cost(size_t piece) const {
  const PageRun& run = runs_[pieces_[piece]];
  return {run.decoded_size, run.has_indices != 0 ? runs_[firsts_[run.group]].decoded_size : 0,
          run.group};
}

std::optional<Block> Pages::shared(size_t piece) const {
  const PageRun& run = runs_[pieces_[piece]];
  return run.has_indices != 0 ? std::optional(Block{this, firsts_[run.group]}) : std::nullopt;
}

void Pages::needs(size_t piece, Needs& needs) const {
  if (const auto dictionary = shared(piece)) needs.add(*dictionary);
  needs.add(Block{this, pieces_[piece]});
}

void Pages::open(size_t piece, Inputs& inputs, Opened& opened) const {
  open_pages(inputs.block({this, pieces_[piece]}), footer_->leaves[leaf_], opened);
  if (opened.index_width > 0) open_dictionary(inputs.block(dictionary_of(pieces_[piece])), opened);
}

void Pages::add_stored(uint64_t run, std::vector<Extent>& extents) const {
  extents.push_back({file_.get(), runs_[run].offset, runs_[run].size});
}

Buffer Pages::decode(uint64_t run, Inputs& inputs) const {
  const Stored& leaf = footer_->leaves[leaf_];
  const Chunk& chunk = footer_->chunk(runs_[run].group, leaf_);
  const Bytes stored = inputs.bytes({file_.get(), runs_[run].offset, runs_[run].size});
  try {
    if (runs_[run].rows == 0) return decode_dictionary(stored, leaf, chunk);
    return decode_pages(stored, leaf, chunk, runs_[run].rows,
                        [&] { return inputs.block(dictionary_of(run)); });
  } catch (Error& error) {
    error.at(message(file_->path(), ", ", place_of(run)));
    throw;
  }
}

bool Pages::is_checked(Inputs& inputs) const {
  if (runs_.empty()) return true;
  ByteReader reader(inputs.bytes({file_.get(), runs_[0].offset, runs_[0].size}));
  return PageHeader(reader).crc.has_value();
}

Block Pages::dictionary_of(uint64_t run) const {
  const uint64_t first = firsts_[runs_[run].group];
  if (runs_[first].rows > 0) {
    throw CorruptData(message(file_->path(), ", ", place_of(run), ": its dictionary is missing"));
  }
  return {this, first};
}

std::string Pages::place_of(uint64_t run) const {
  const uint64_t first = firsts_[runs_[run].group];
  const std::string page = runs_[run].rows == 0
                               ? "dictionary page"
                               : message("page ", run - first - (runs_[first].rows == 0 ? 1 : 0));
  return message("row group ", runs_[run].group, ", column ", quote(footer_->leaves[leaf_].name),
                 ", ", page, " at offset ", runs_[run].offset);
}

}  // namespace batchmill::tables::parquet
