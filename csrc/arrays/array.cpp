#include "arrays/array.h"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "base/error.h"
#include "codec/decompress.h"

namespace batchmill {
namespace {

uint64_t saturating_product(uint64_t a, uint64_t b) {
  uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<uint64_t>::max() : product;
}

void require_at_most(uint64_t found, uint64_t limit, const char* what, const char* cure) {
  if (found > limit) {
    throw Unsupported(
        message("it has ", found, " ", what, ", and the limit is ", limit, ". ", cure));
  }
}

}  // namespace

bool strided_inside(std::span<const uint64_t> shape, std::span<const int64_t> strides,
                    uint64_t item_size, uint64_t origin, uint64_t total) {
  if (std::ranges::count(shape, 0U) > 0) return origin <= total;
  if (!inside(origin, item_size, total)) return false;
  uint64_t room_below = origin;
  uint64_t room_above = total - origin - item_size;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool backward = strides[axis] < 0;
    const auto stride = static_cast<uint64_t>(strides[axis]);
    const uint64_t reach = saturating_product(shape[axis] - 1, backward ? 0 - stride : stride);
    uint64_t& room = backward ? room_below : room_above;
    if (reach > room) return false;
    room -= reach;
  }
  return true;
}

Array::Array(ArraySpec spec) : BlockStore(spec.chunks.size()), spec_(std::move(spec)) {
  const size_t rank = spec_.shape.size();
  if (rank == 0 || spec_.chunk_shape.size() != rank || spec_.strides.size() != rank ||
      !can_undo(spec_.filters) || (!spec_.fill.empty() && spec_.fill.size() != spec_.item_size)) {
    throw std::invalid_argument("the description of an array contradicts itself");
  }
  try {
    check_shape();
    measure_rows();
  } catch (Error& error) {
    error.at(spec_.place);
    throw;
  }
  std::ranges::sort(spec_.chunks, {}, &Chunk::cell);
  if (std::ranges::adjacent_find(spec_.chunks, {}, &Chunk::cell) != spec_.chunks.end() ||
      (!spec_.chunks.empty() && spec_.chunks.back().cell >= cells_)) {
    throw CorruptData(message(spec_.place, ": its table of chunks is damaged"));
  }
  for (const Chunk& chunk : spec_.chunks) check_chunk(chunk);
  complete_ = spec_.chunks.size() == cells_;
  unchecked_ = spec_.crc32 && spec_.chunk_size <= kMaxCheckedChunk;
}

void Array::check_shape() {
  constexpr const char* kSplit = "If the file is sound, split the array";
  constexpr const char* kRechunk = "If the file is sound, write it again with larger chunks";
  require_at_most(spec_.shape.size(), kMaxRank, "axes", "Reshape it");
  if (std::ranges::count(spec_.shape, 0U) > 0) {
    require_at_most(rows(), kMaxArrayBytes, "rows", kSplit);
    spec_.chunks.clear();
    return;
  }
  if (std::ranges::count(spec_.chunk_shape, 0U) > 0) throw CorruptData("its chunks have no size");

  uint64_t row_bytes = std::max<uint64_t>(spec_.item_size, 1);
  for (size_t axis = 1; axis < spec_.shape.size(); ++axis) {
    row_bytes = saturating_product(row_bytes, spec_.shape[axis]);
    cells_in_row_ *= ceil_div(spec_.shape[axis], spec_.chunk_shape[axis]);
  }
  require_at_most(row_bytes, kMaxRowBytes, "bytes in a row", kSplit);
  require_at_most(saturating_product(rows(), row_bytes), kMaxArrayBytes, "bytes", kSplit);
  require_at_most(cells_in_row_, kMaxChunksInRow, "chunks across a row", kRechunk);
  cells_ = cells_in_row_ * ceil_div(rows(), chunk_rows());
  require_at_most(cells_ - std::min<uint64_t>(cells_, spec_.chunks.size()), kMaxUnwrittenChunks,
                  "chunks that were never written", kRechunk);
  if (filtered()) {
    require_at_most(spec_.chunk_size, kMaxDecodedChunk, "bytes compressed as one chunk",
                    "Write it again uncompressed, or in smaller chunks or files");
  }
  if (!strided_inside(spec_.chunk_shape, spec_.strides, spec_.item_size, spec_.origin,
                      spec_.chunk_size)) {
    throw CorruptData(message("its shape takes more than the ", spec_.chunk_size,
                              " bytes that are stored: the file is cut or damaged"));
  }
  // Nothing has bounded the stride of an axis that is never stepped along.
  for (size_t axis = 0; axis < spec_.shape.size(); ++axis) {
    if (spec_.chunk_shape[axis] == 1) spec_.strides[axis] = 0;
  }
}

// Only arrays in memory have strides below zero, and they have no extents.
void Array::measure_rows() {
  in_blocks_ = filtered();
  if (!spec_.file || spec_.chunks.empty()) return;
  if (std::ranges::any_of(spec_.strides, [](int64_t stride) { return stride < 0; })) {
    throw std::invalid_argument("an array in a file runs backwards");
  }
  row_reach_ = spec_.item_size;
  for (size_t axis = 1; axis < spec_.shape.size(); ++axis) {
    row_reach_ += (spec_.chunk_shape[axis] - 1) * spec_.strides[axis];
  }
  if (!remote() || filtered() || (!strewn() && cells_in_row_ == 1)) return;
  in_blocks_ = true;
  require_at_most(spec_.chunk_size, kMaxFetchedWhole, "bytes that must be fetched for any one row",
                  "Save it in C order or in smaller files, or copy it to a local disk");
}

Extent Array::extent(const Chunk& chunk, Range rows) const {
  const auto stride = static_cast<uint64_t>(spec_.strides[0]);
  return {spec_.file.get(), chunk.offset + spec_.origin + (rows.first * stride),
          ((rows.count - 1) * stride) + row_reach_};
}

Array::Held Array::hold_some(const Chunk& chunk, Range rows, Inputs& inputs) const {
  // A remote chunk is not fetched for its checksum alone.
  if (unchecked_.load(std::memory_order_relaxed) && (!remote() || inputs.fetched(whole(chunk)))) {
    checked(chunk, inputs);
  }
  const uint8_t* const first_item = inputs.bytes(extent(chunk, rows)).data();
  return inputs.has_mapped(*spec_.file) ? hold(chunk, rows, inputs) : Held{rows, first_item};
}

void Array::add_stored(uint64_t index, std::vector<Extent>& extents) const {
  if (spec_.file) extents.push_back(whole(spec_.chunks[index]));
}

void Array::check_chunk(const Chunk& chunk) const {
  const uint64_t total = spec_.file ? spec_.file->size() : spec_.memory.size();
  if (!inside(chunk.offset, chunk.size, total)) {
    throw CorruptData(message(place_of(chunk), ": its ", chunk.size, " bytes run past the end of ",
                              "the file, at byte ", total, ": the file is cut or damaged"));
  }
  const auto skipped = static_cast<uint32_t>(chunk.skipped_filters);
  if (spec_.chunk_size > largest_decoded_size(spec_.filters, skipped, chunk.size)) {
    throw CorruptData(message(place_of(chunk), ": its ", chunk.size, " bytes cannot hold the ",
                              spec_.chunk_size, " that its shape takes"));
  }
}

void Array::check_once(const Chunk& chunk, Bytes bytes) const {
  if (zip_crc32(bytes) != spec_.crc32) {
    throw CorruptData(message(place_of(chunk), ": its CRC-32 does not match"));
  }
  unchecked_.store(false, std::memory_order_relaxed);
}

const Chunk* Array::search(uint64_t cell) const {
  const auto found = std::ranges::lower_bound(spec_.chunks, cell, {}, &Chunk::cell);
  return found != spec_.chunks.end() && found->cell == cell ? &*found : nullptr;
}

Buffer Array::decode(uint64_t index, Inputs& inputs) const {
  const Chunk& chunk = spec_.chunks[index];
  Bytes bytes = stored(chunk, inputs);
  if (!filtered()) bytes = bytes.first(spec_.chunk_size);
  Buffer decoded(spec_.chunk_size);
  try {
    undo_filters(spec_.filters, static_cast<uint32_t>(chunk.skipped_filters), bytes,
                 {decoded.data(), decoded.size()});
  } catch (Error& error) {
    error.at(place_of(chunk));
    throw;
  }
  if (spec_.crc32) check_once(chunk, decoded.bytes());
  return decoded;
}

std::string Array::place_of(const Chunk& chunk) const {
  const uint64_t first = chunk.cell / cells_in_row_ * chunk_rows();
  const uint64_t last = first + std::min(chunk_rows(), rows() - first) - 1;
  return message(spec_.place, ", chunk ", chunk.cell, " (rows ", first, " to ", last,
                 ") at byte offset ", chunk.offset);
}

}  // namespace batchmill
