#pragma once

#include "tables/parquet/page_table.h"
#include "tables/pieces.h"

namespace batchmill::tables::parquet {

// One leaf of a file. Each run of pages is a piece and a block, and each dictionary is a block.
class Pages final : public Pieces, public BlockStore {
 public:
  // Throws CorruptData if the runs cannot be those of that file.
  Pages(FilePtr file, FooterPtr footer, size_t leaf, std::vector<PageRun> runs);

  bool in_blocks() const override { return true; }
  bool remote() const override { return file_->remote(); }
  Cost cost(size_t piece) const override;
  void needs(size_t piece, Needs& needs) const override;
  std::optional<Block> shared(size_t piece) const override;
  void open(size_t piece, Inputs& inputs, Opened& opened) const override;
  std::string place(size_t piece) const override { return place_of(pieces_[piece]); }

  uint64_t decoded_size(uint64_t run) const override { return runs_[run].decoded_size; }
  void add_stored(uint64_t run, std::vector<Extent>& extents) const override;
  Buffer decode(uint64_t run, Inputs& inputs) const override;

  // Whether its first page has a CRC.
  bool is_checked(Inputs& inputs) const;

 private:
  Block dictionary_of(uint64_t run) const;
  std::string place_of(uint64_t run) const;

  FilePtr file_;
  FooterPtr footer_;
  size_t leaf_;
  std::vector<PageRun> runs_;
  std::vector<uint32_t> pieces_;  // The runs that have rows.
  std::vector<uint32_t> firsts_;  // Of each row group, its first run.
};

}  // namespace batchmill::tables::parquet
