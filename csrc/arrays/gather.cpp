#include "arrays/gather.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

namespace batchmill {
namespace {

// Rows that are copied together, column after column, while the next ones are prefetched.
constexpr size_t kTileRows = 16;
constexpr size_t kMostLocated = 4096;

// Rows whose chunks have been found.
struct Located {
  size_t bases;      // Where the addresses of their chunks start, one for each lane.
  ptrdiff_t offset;  // Of the first row in each of those chunks.
  uint64_t batch_row;
  uint64_t count;  // Above 1 only in a dense plan.
};

// Finds the chunks of many rows first and copies afterwards, so that it can prefetch.
class Gatherer {
 public:
  Gatherer(const CopyPlan& plan, Inputs& inputs, std::span<const Target> targets, size_t segments)
      : plan_(plan), inputs_(inputs), targets_(targets) {
    located_.reserve(std::min(segments, kMostLocated));
  }

  void add(const Segment& segment) {
    uint64_t batch_row = segment.batch_row;
    const Array& array = *segment.array;
    for_each_chunk_row(array, segment.rows, [&](uint64_t cell, uint64_t first, uint64_t count) {
      if (&array != array_ || cell != cell_) enter(array, cell);
      if (unwritten_) fill_unwritten(batch_row, count);
      const uint64_t step = plan_.dense ? count : 1;
      for (uint64_t i = 0; i < count; i += step) {
        if (located_.size() == kMostLocated) copy_located();
        located_.push_back({bases_.size() - plan_.lanes.size(),
                            static_cast<ptrdiff_t>(first + i) * plan_.row_stride, batch_row + i,
                            step});
      }
      batch_row += count;
    });
  }

  void copy_located() {
    plan_.dense ? copy_dense() : copy_tiles();
    located_.clear();
  }

 private:
  void enter(const Array& array, uint64_t cell) {
    if (inputs_.crowded()) {
      copy_located();
      bases_.clear();
      inputs_.release();
    }
    array_ = &array;
    cell_ = cell;
    unwritten_ = false;
    for (const Lane& lane : plan_.lanes) {
      const Chunk* const chunk = array.find(cell + lane.cell);
      bases_.push_back(chunk != nullptr ? array.first_item(*chunk, inputs_) : nullptr);
      unwritten_ = unwritten_ || chunk == nullptr;
    }
  }

  void fill_unwritten(uint64_t batch_row, uint64_t count) const {
    constexpr std::array<uint8_t, 1> kZero{};
    const Bytes fill = as_bytes(array_->spec().fill);
    const auto bases = std::span(bases_).last(plan_.lanes.size());
    for (size_t lane = 0; lane < bases.size(); ++lane) {
      if (bases[lane] != nullptr) continue;
      for (const Move& move : plan_.lanes[lane].moves) {
        const Bytes item = fill.empty() ? kZero : fill.subspan(move.item_offset, move.item_size);
        const auto [data, row_size] = targets_[move.column];
        for (uint64_t row = batch_row; row < batch_row + count; ++row) {
          move.copy.fill(item, data + (row * row_size) + move.target);
        }
      }
    }
  }

  [[gnu::always_inline]] void prefetch_row(const Located& row, size_t lane) const {
    const uint8_t* const base = bases_[row.bases + lane];
    if (base == nullptr) return;
    for (const ptrdiff_t line : plan_.lanes[lane].lines) {
      __builtin_prefetch(base + row.offset + line);
    }
  }

  // A prefetch waits for its page to be looked up. One for each row of the tile after the one at
  // `first`, all at once, has those walks run side by side.
  [[gnu::always_inline]] void touch_pages(size_t first, size_t lane) const {
    for (const Located& row : tile_at(first + kTileRows)) {
      if (const uint8_t* const base = bases_[row.bases + lane]) {
        __builtin_prefetch(base + row.offset + plan_.lanes[lane].lines.front());
      }
    }
  }

  void copy_dense() const {
    const Move& move = plan_.lanes[0].moves[0];
    const auto [data, row_size] = targets_[move.column];
    const size_t ahead = std::max<size_t>(2, 32 / plan_.lanes[0].lines.size());
    for (size_t i = 0; i < located_.size(); ++i) {
      if (i % kTileRows == 0) touch_pages(i, 0);
      if (i + ahead < located_.size()) prefetch_row(located_[i + ahead], 0);
      const Located& rows = located_[i];
      if (const uint8_t* const base = bases_[rows.bases]) {
        std::memcpy(data + (rows.batch_row * row_size), base + rows.offset + move.source,
                    rows.count * row_size);
      }
    }
  }

  std::span<const Located> tile_at(size_t first) const {
    const auto rest = std::span(located_).subspan(std::min(first, located_.size()));
    return rest.first(std::min(kTileRows, rest.size()));
  }

  void copy_tiles() const {
    const size_t lanes = plan_.lanes.size();
    for (size_t first = 0; first < located_.size(); first += kTileRows) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        const bool last = lane + 1 == lanes;
        if (lanes == 1) touch_pages(first + kTileRows, lane);
        for (const Located& row : tile_at(last ? first + kTileRows : first)) {
          prefetch_row(row, last ? 0 : lane + 1);
        }
        copy_tile(tile_at(first), lane);
      }
    }
  }

  void copy_tile(std::span<const Located> tile, size_t lane) const {
    std::array<RowAddress, kTileRows> rows;  // NOLINT(*-member-init)
    size_t count = 0;
    for (const Located& row : tile) {
      if (const uint8_t* const base = bases_[row.bases + lane]) {
        rows[count++] = {base + row.offset, row.batch_row};
      }
    }
    for (const Move& move : plan_.lanes[lane].moves) {
      const auto [data, row_size] = targets_[move.column];
      move.copy({rows.data(), count}, move.source, data + move.target, row_size);
    }
  }

  const CopyPlan& plan_;
  Inputs& inputs_;
  std::span<const Target> targets_;
  std::vector<const uint8_t*> bases_;  // Null for a chunk that was never written.
  std::vector<Located> located_;
  // The row of chunks whose addresses end `bases_`.
  const Array* array_ = nullptr;
  uint64_t cell_ = 0;
  bool unwritten_ = false;
};

}  // namespace

void gather(const CopyPlan& plan, std::span<const Segment> segments, Inputs& inputs,
            std::span<const Target> targets) {
  if (plan.lanes.empty()) return;
  Gatherer gatherer(plan, inputs, targets, segments.size());
  for (const Segment& segment : segments) gatherer.add(segment);
  gatherer.copy_located();
}

}  // namespace batchmill
