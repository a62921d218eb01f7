#include "arrays/array.h"

#include <algorithm>
#include <limits>
#include <numeric>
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

constexpr const char* kSplit = "If the file is sound, split the array";
constexpr const char* kRechunk = "If the file is sound, write it again with larger chunks";

// Of all that lies along the axes from `first` on.
uint64_t bytes_of(const ArraySpec& spec, size_t first) {
  return std::accumulate(spec.shape.begin() + static_cast<ptrdiff_t>(first), spec.shape.end(),
                         std::max<uint64_t>(spec.item_size, 1), saturating_product);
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

Array::Array(std::shared_ptr<const Array> whole, std::span<const int64_t> axes, uint64_t index)
    : BlockStore(0), whole_(std::move(whole)) {
  const ArraySpec& all = whole_->spec_;
  spec_ = {all.place,  all.file,       all.memory, all.item_size, {},       {},       {},
           all.origin, all.chunk_size, {},         all.filters,   all.fill, all.crc32};
  const bool has_items = std::ranges::count(all.shape, 0U) == 0;
  std::vector<uint64_t> cell_strides(all.shape.size());
  uint64_t first_cell = 0;
  for (uint64_t axis = all.shape.size(), cells = 1; has_items && axis-- > 0;) {
    cell_strides[axis] = cells;
    cells *= ceil_div(all.shape[axis], all.chunk_shape[axis]);
    if (std::ranges::count(axes, axis) > 0) continue;
    if (index >= all.shape[axis]) throw std::invalid_argument("an index lies outside its array");
    first_cell += index / all.chunk_shape[axis] * cell_strides[axis];
    spec_.origin += index % all.chunk_shape[axis] * all.strides[axis];
  }
  std::vector<uint64_t> grid;
  for (const int64_t axis : axes) {
    spec_.shape.push_back(axis == kNewAxis ? 1 : all.shape.at(axis));
    spec_.chunk_shape.push_back(axis == kNewAxis ? 1 : all.chunk_shape[axis]);
    spec_.strides.push_back(axis == kNewAxis ? 0 : all.strides[axis]);
    grid.push_back(has_items ? ceil_div(spec_.shape.back(), spec_.chunk_shape.back()) : 0);
    cells_in_row_ *= grid.size() > 1 && has_items ? grid.back() : 1;
  }
  for_each_index(std::vector<uint64_t>(grid.size()), grid, [&](std::span<const uint64_t> at) {
    uint64_t cell = first_cell;
    for (size_t i = 0; i < at.size(); ++i)
      cell += axes[i] == kNewAxis ? 0 : at[i] * cell_strides[axes[i]];
    if (const Chunk* const chunk = whole_->find(cell)) {
      chunks_of_whole_.push_back(chunk);
      spec_.chunks.emplace_back(*chunk).cell = cells_;
    }
    ++cells_;
  });
  measure_rows();
  complete_ = spec_.chunks.size() == cells_;
  unchecked_ = whole_->unchecked_.load();
}

void Array::check_rows() const {
  if (std::ranges::count(spec_.shape, 0U) > 0) return;
  try {
    require_at_most(bytes_of(spec_, 1), kMaxRowBytes, "bytes in a row", kSplit);
    require_at_most(cells_in_row_, kMaxChunksInRow, "chunks across a row", kRechunk);
    if (!in_blocks_ || filtered()) return;
    require_at_most(spec_.chunk_size, kMaxFetchedWhole,
                    "bytes that must be fetched for any one row",
                    "Save it in C order or in smaller files, or copy it to a local disk");
  } catch (Error& error) {
    error.at(spec_.place);
    throw;
  }
}

void Array::check_shape() {
  require_at_most(spec_.shape.size(), kMaxRank, "axes", "Reshape it");
  if (std::ranges::count(spec_.shape, 0U) > 0) {
    require_at_most(rows(), kMaxArrayBytes, "rows", kSplit);
    spec_.chunks.clear();
    return;
  }
  if (std::ranges::count(spec_.chunk_shape, 0U) > 0) throw CorruptData("its chunks have no size");

  require_at_most(bytes_of(spec_, 0), kMaxArrayBytes, "bytes", kSplit);
  for (size_t axis = 1; axis < spec_.shape.size(); ++axis) {
    cells_in_row_ *= ceil_div(spec_.shape[axis], spec_.chunk_shape[axis]);
  }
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
  in_blocks_ = filtered() || (remote() && (strewn() || cells_in_row_ > 1));
}

Extent Array::extent(const Chunk& chunk, Range rows) const {
  const auto stride = static_cast<uint64_t>(spec_.strides[0]);
  return {spec_.file.get(), chunk.offset + spec_.origin + (rows.first * stride),
          ((rows.count - 1) * stride) + row_reach_};
}

// A remote chunk is not fetched for its checksum alone.
void Array::check_if_cheap(const Chunk& chunk, Inputs& inputs) const {
  if (unchecked_.load(std::memory_order_relaxed) && (!remote() || inputs.fetched(whole(chunk)))) {
    checked(chunk, inputs);
  }
}

Bytes Array::part(const Chunk& chunk, uint64_t offset, uint64_t size, Inputs& inputs) const {
  check_if_cheap(chunk, inputs);
  if (!spec_.file) return spec_.memory.subspan(chunk.offset + offset, size);
  return inputs.bytes({spec_.file.get(), chunk.offset + offset, size});
}

Array::Held Array::hold_some(const Chunk& chunk, Range rows, Inputs& inputs) const {
  check_if_cheap(chunk, inputs);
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
  if (whole_) {
    if (whole_->unchecked_) whole_->check_once(*chunks_of_whole_[0], bytes);
  } else if (zip_crc32(bytes) != spec_.crc32) {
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
  if (spec_.named_by_place) {
    std::string place;
    for (uint64_t axis = spec_.shape.size(), rest = chunk.cell; axis-- > 0;) {
      const uint64_t cells = ceil_div(spec_.shape[axis], spec_.chunk_shape[axis]);
      place = message(axis > 0 ? ", " : "", std::exchange(rest, rest / cells) % cells, place);
    }
    return message(spec_.place, ", chunk [", place, "]");
  }
  const uint64_t first = chunk.cell / cells_in_row_ * chunk_rows();
  const uint64_t last = first + std::min(chunk_rows(), rows() - first) - 1;
  return message(spec_.place, ", chunk ", chunk.cell, " (rows ", first, " to ", last,
                 ") at byte offset ", chunk.offset);
}

}  // namespace batchmill
