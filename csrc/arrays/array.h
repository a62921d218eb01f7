#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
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

inline constexpr uint64_t kMaxFetchedWhole = uint64_t{1} << 30;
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
  bool named_by_place = false;    // Errors give a chunk's place in the grid, and not its offset.
};

// A grid of chunks whose extents are known to be sound. Safe to share between threads.
class Array final : public BlockStore {
 public:
  // Throws CorruptData if anything lies outside its chunk or file, and Unsupported past a limit.
  explicit Array(ArraySpec spec);

  // These axes of `whole`, in this order and at `index` of any other. It shares that one's blocks.
  static constexpr int64_t kNewAxis = -1;  // Of length 1.
  Array(std::shared_ptr<const Array> whole, std::span<const int64_t> axes, uint64_t index);

  // Throws Unsupported if its rows are past a limit. Boxes of it can be read all the same.
  void check_rows() const;

  const ArraySpec& spec() const { return spec_; }
  uint64_t rows() const { return spec_.shape[0]; }
  uint64_t chunk_rows() const { return spec_.chunk_shape[0]; }
  uint64_t cells_in_row() const { return cells_in_row_; }
  bool filtered() const { return !spec_.filters.empty(); }
  bool remote() const { return spec_.file && spec_.file->remote(); }
  // Whether a row of a file lies among many others, as in Fortran order.
  bool strewn() const {
    const auto stride = static_cast<uint64_t>(spec_.strides[0]);
    return stride > 0 && row_reach_ > 2 * stride;
  }
  // Whether its chunks are blocks. Remote ones are too if a row has no extent of its own.
  bool in_blocks() const { return in_blocks_; }
  bool complete() const { return complete_; }  // Every cell was written.

  // Brings what `hold` will look at into the cache.
  void prefetch() const {
    __builtin_prefetch(spec_.chunks.data());
    __builtin_prefetch(spec_.chunk_shape.data());
    __builtin_prefetch(spec_.strides.data());
    if (spec_.file) prefetch_object(*spec_.file);
  }

  // Null if that cell was never written.
  const Chunk* find(uint64_t cell) const { return complete_ ? &spec_.chunks[cell] : search(cell); }

  Block block(const Chunk& chunk) const {
    const auto number = static_cast<uint64_t>(&chunk - spec_.chunks.data());
    return whole_ ? whole_->block(*chunks_of_whole_[number]) : Block{this, number};
  }

  // The bytes of a file that hold these rows of a chunk, unless it is `in_blocks`.
  Extent extent(const Chunk& chunk, Range rows) const;

  // Rows of a chunk, counted from its start, that are at hand until `inputs` is released.
  struct Held {
    Range rows;
    const uint8_t* first_item;  // Of the first of them.
  };
  // At least these, and all of the chunk's where that costs nothing.
  Held hold(const Chunk& chunk, Range rows, Inputs& inputs) const {
    const Range all{0, chunk_rows()};
    if (in_blocks_) return {all, inputs.block(block(chunk)).data() + spec_.origin};
    if (spec_.file && !inputs.has_mapped(*spec_.file)) return hold_some(chunk, rows, inputs);
    return {all, checked(chunk, inputs).data() + spec_.origin};
  }

  // Some bytes of a chunk that has no filter.
  Bytes part(const Chunk& chunk, uint64_t offset, uint64_t size, Inputs& inputs) const;

  uint64_t decoded_size(uint64_t /*index*/) const override { return spec_.chunk_size; }
  void add_stored(uint64_t index, std::vector<Extent>& extents) const override;
  Buffer decode(uint64_t index, Inputs& inputs) const override;

 private:
  Extent whole(const Chunk& chunk) const { return {spec_.file.get(), chunk.offset, chunk.size}; }
  Bytes stored(const Chunk& chunk, Inputs& inputs) const {
    return spec_.file ? inputs.bytes(whole(chunk)) : spec_.memory.subspan(chunk.offset, chunk.size);
  }
  Bytes checked(const Chunk& chunk, Inputs& inputs) const {
    const Bytes bytes = stored(chunk, inputs);
    if (unchecked_.load(std::memory_order_relaxed)) check_once(chunk, bytes);
    return bytes;
  }
  Held hold_some(const Chunk& chunk, Range rows, Inputs& inputs) const;
  void check_if_cheap(const Chunk& chunk, Inputs& inputs) const;
  void measure_rows();
  void check_shape();
  void check_chunk(const Chunk& chunk) const;
  void check_once(const Chunk& chunk, Bytes bytes) const;
  const Chunk* search(uint64_t cell) const;
  std::string place_of(const Chunk& chunk) const;

  ArraySpec spec_;
  std::shared_ptr<const Array> whole_;
  std::vector<const Chunk*> chunks_of_whole_;
  uint64_t cells_ = 0;
  uint64_t cells_in_row_ = 1;
  uint64_t row_reach_ = 0;  // From a row's first item to the end of its last.
  bool in_blocks_ = false;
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

// Calls visit(index) for each index from `first` up to `end`, in C order.
template <typename Visit>
void for_each_index(std::span<const uint64_t> first, std::span<const uint64_t> end,
                    const Visit& visit) {
  if (!std::ranges::equal(first, end, std::less())) return;
  std::vector<uint64_t> index(first.begin(), first.end());
  for (size_t axis = 1; axis > 0;) {
    visit(std::as_const(index));
    for (axis = index.size(); axis > 0 && ++index[axis - 1] == end[axis - 1]; --axis) {
      index[axis - 1] = first[axis - 1];
    }
  }
}

// Whether every item of a strided array lies in [0, total). None of this can overflow.
bool strided_inside(std::span<const uint64_t> shape, std::span<const int64_t> strides,
                    uint64_t item_size, uint64_t origin, uint64_t total);

}  // namespace batchmill
