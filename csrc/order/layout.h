#pragma once

#include <cstdint>
#include <vector>

namespace batchmill {

// Where data has no blocks of its own, a block is about this large. Saved loader states depend on
// it, as on everything in a Layout.
inline constexpr uint64_t kBlockBytes = uint64_t{1} << 20;

// Runs of blocks that can only be decoded forwards, such as those of a long zstd frame. Reading
// them in another order is slow, but right.
struct Streams {
  std::vector<uint64_t> firsts;  // Of `blocks`. None if each block is a stream.
  uint64_t blocks = 0;
  uint64_t decoder_bytes = 0;  // What it takes to keep one open.

  // Once a view has cut the same data into so many blocks.
  std::vector<uint64_t> firsts_among(uint64_t count) const;
};

// How a source's rows are grouped into blocks: all that an order knows about the data.
struct Layout {
  // The first row of each block, and then the number of rows. No block is empty.
  std::vector<uint64_t> bounds{0};
  // The decoded size of all blocks.
  uint64_t bytes = 0;
  // Other datasets are chunked their own way. This is their decoded size, and the sum over the
  // blocks of what each block's rows touch of them.
  uint64_t side_bytes = 0;
  uint64_t side_reach = 0;
  bool compressed = false;
  // The window is for the blocks that are decoded ahead too, and so mixes fewer.
  bool is_lean = false;
  bool remote = false;  // Set by the feed; like compressed data, it is read in windows.
  // Overlapping rows tie a block to the next one: it needs `overlap` bytes of that one's too.
  // `tied` has a flag for each block, or none if there is no overlap.
  uint64_t overlap = 0;
  std::vector<bool> tied{};
  Streams streams{};

  uint64_t rows() const { return bounds.back(); }
  uint64_t blocks() const { return bounds.size() - 1; }

  // Blocks of `block_rows` rows, each `block_bytes` when decoded; the last may have fewer rows.
  static Layout chunked(uint64_t rows, uint64_t block_rows, uint64_t block_bytes);
  // Uncompressed rows of about equal size, `bytes` in all.
  static Layout plain(uint64_t rows, uint64_t bytes);

  // Adds rows after the last.
  void append(const Layout& next);

  // For a view that copied a layout of `base_blocks` blocks and then set its own bounds: makes each
  // of its blocks cost what one of those did.
  void scale_costs(uint64_t base_blocks);

  // Adds a block that ends at row `end`, and perhaps ties the one before to it.
  void add_block(uint64_t end, bool continues);

  // Joins tied blocks until their overlap costs little, for shuffle windows of `share` bytes, and
  // counts the overlap that is left as their own bytes.
  void join_tied(uint64_t share);

  // Leaves tied blocks apart, and counts their overlap as side data.
  void untie();

  // Whether its blocks, rather than `other`'s, should group rows that are read from both.
  bool outweighs(const Layout& other) const;
  // Adds more data about the same rows, keeping these blocks.
  void add_side(const Layout& side);
};

}  // namespace batchmill
