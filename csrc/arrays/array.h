#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/rows.h"
#include "codec/filters.h"
#include "sources/block.h"
#include "sources/inputs.h"
#include "storage/file.h"

namespace batchmill {

// Past these an array is refused when it is opened. docs/hdf5.md lists them.
inline constexpr size_t kMaxRank = 64;
inline constexpr uint64_t kMaxArrayBytes = uint64_t{1} << 44;
inline constexpr uint64_t kMaxRowBytes = uint64_t{1} << 32;
inline constexpr uint64_t kMaxDecodedChunk = uint64_t{1} << 32;
inline constexpr uint64_t kMaxChunksInRow = uint64_t{1} << 20;
inline constexpr uint64_t kMaxUnwrittenChunks = uint64_t{1} << 24;

// Checking a larger uncompressed chunk would hold up its first batch for too long.
inline constexpr uint64_t kMaxCheckedChunk = uint64_t{1} << 24;

// Stored bytes that hold one cell of an array's grid.
struct Chunk {
  uint64_t cell;  // Counted in C order.
  uint64_t offset;
  uint64_t size;
  uint64_t skipped_filters;
};

// Where an array's items lie. Rows run along the first axis. Contiguous data is a single chunk.
struct ArraySpec {
  std::string place;  // For errors: `train.h5, dataset "x"`.
  FilePtr file;       // Null if the chunks lie in `memory`, which must outlive the array.
  Bytes memory;
  uint64_t item_size = 0;
  std::vector<uint64_t> shape;
  std::vector<uint64_t> chunk_shape;
  // In a decoded chunk of `chunk_size` bytes, an item lies at origin + sum(index * stride).
  std::vector<int64_t> strides;
  uint64_t origin = 0;
  uint64_t chunk_size = 0;
  std::vector<Chunk> chunks;
  std::vector<Filter> filters;
  std::string fill;               // The item that cells without a chunk hold; empty for zeros.
  std::optional<uint32_t> crc32;  // Of the only chunk, decoded.
};

// A grid of chunks whose extents are known to be sound. If it has filters, each chunk is a block.
// Safe to share between threads.
class Array final : public BlockStore {
 public:
  // Throws CorruptData if anything lies outside its chunk or file, and Unsupported past a limit.
  explicit Array(ArraySpec spec);

  const ArraySpec& spec() const { return spec_; }
  uint64_t rows() const { return spec_.shape[0]; }
  uint64_t chunk_rows() const { return spec_.chunk_shape[0]; }
  uint64_t cells_in_row() const { return cells_in_row_; }
  bool filtered() const { return !spec_.filters.empty(); }
  bool complete() const { return complete_; }  // Every cell was written.

  // Null if that cell was never written.
  const Chunk* find(uint64_t cell) const { return complete_ ? &spec_.chunks[cell] : search(cell); }

  Block block(const Chunk& chunk) const {
    return {this, static_cast<uint64_t>(&chunk - spec_.chunks.data())};
  }

  // The chunk's first item, valid until `inputs` is released.
  const uint8_t* first_item(const Chunk& chunk, Inputs& inputs) const {
    if (filtered()) return inputs.block(block(chunk)).data() + spec_.origin;
    const Bytes bytes = stored(chunk, inputs);
    if (unchecked_.load(std::memory_order_relaxed)) check_once(chunk, bytes);
    return bytes.data() + spec_.origin;
  }

  uint64_t decoded_size(uint64_t /*index*/) const override { return spec_.chunk_size; }
  Buffer decode(uint64_t index, Inputs& inputs) const override;

 private:
  Bytes stored(const Chunk& chunk, Inputs& inputs) const {
    return (spec_.file ? inputs.file(*spec_.file) : spec_.memory).subspan(chunk.offset, chunk.size);
  }

  void check_shape();
  void check_chunk(const Chunk& chunk) const;
  void check_once(const Chunk& chunk, Bytes bytes) const;
  const Chunk* search(uint64_t cell) const;
  std::string place_of(const Chunk& chunk) const;

  ArraySpec spec_;
  uint64_t cells_ = 0;
  uint64_t cells_in_row_ = 1;
  bool complete_ = false;
  mutable std::atomic<bool> unchecked_ = false;
};

using ArrayPtr = std::shared_ptr<Array>;

// Calls visit(first cell, first row counted from its chunk's, row count) for each row of chunks.
template <typename Visit>
void for_each_chunk_row(const Array& array, Range rows, const Visit& visit) {
  const uint64_t side = array.chunk_rows();
  uint64_t chunk_row = rows.first < side ? 0 : rows.first / side;  // Spares most a division.
  for (uint64_t first = rows.first - (chunk_row * side); rows.count > 0; first = 0, ++chunk_row) {
    const uint64_t count = std::min(rows.count, side - first);
    visit(chunk_row * array.cells_in_row(), first, count);
    rows.count -= count;
  }
}

// Whether every item of a strided array lies in [0, total). None of this can overflow.
bool strided_inside(std::span<const uint64_t> shape, std::span<const int64_t> strides,
                    uint64_t item_size, uint64_t origin, uint64_t total);

}  // namespace batchmill
