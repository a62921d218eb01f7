// Both gatherers find many rows first and copy them afterwards, so that they can prefetch.
#include "arrays/gather.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace batchmill {
namespace {

// The same array of each part.
struct Arrays {
  std::span<const PartRecipe> parts;
  size_t index;

  const Array& operator[](size_t part) const { return *parts[part].arrays[index]; }
};

// For rows that each lie in one chunk, as nearly all do.
class WholeRows {
 public:
  // NOLINTNEXTLINE(*-member-init)
  WholeRows(Arrays arrays, const Recipe& recipe, Inputs& inputs, std::span<const Target> targets)
      : arrays_(arrays), recipe_(recipe), copier_(recipe.lanes[0], targets), inputs_(inputs) {}

  void gather(std::span<const Run> runs) {
    if (arrays_.parts.size() < kManyParts) return gather_some(runs);
    // What describes so many files does not stay in the cache, so their misses are made side by
    // side.
    for (size_t first = 0; first < runs.size(); first += kRunsAtOnce) {
      const auto some = runs.subspan(first, std::min(kRunsAtOnce, runs.size() - first));
      for (const Run& run : some) {
        __builtin_prefetch(static_cast<const void*>(arrays_.parts[run.part].arrays.data()));
      }
      for (const Run& run : some) prefetch_object(arrays_[run.part]);
      for (const Run& run : some) arrays_[run.part].prefetch();
      for (const Run& run : some) {
        if (const FilePtr& file = arrays_[run.part].spec().file) file->prefetch();
      }
      gather_some(some);
    }
  }

 private:
  static constexpr size_t kManyParts = 1024;
  static constexpr size_t kRunsAtOnce = 128;

  void gather_some(std::span<const Run> runs) {
    // Shuffled rows of contiguous arrays take the first branch, which has its state in registers.
    const ptrdiff_t stride = recipe_.row_stride;
    RowAddress* next = rows_.data();
    for (const Run& run : runs) {
      const Visited& chunk = visited_[run.part % visited_.size()];
      const uint64_t in_chunk = run.rows.first - chunk.rows.first;
      if (run.rows.count == 1 && chunk.part == run.part && in_chunk < chunk.rows.count) {
        next->source = chunk.first_row + (static_cast<ptrdiff_t>(in_chunk) * stride);
        next->row = run.batch_row;
        if (++next == rows_.data() + rows_.size()) next = copy(next);
      } else {
        next = locate(run, next);
      }
    }
    copy(next);
  }

  // The rows of a part that were found last.
  struct Visited {
    size_t part = SIZE_MAX;
    Range rows{};
    const uint8_t* first_row = nullptr;
  };

  // Adds the run's addresses at `next`, and gives where the following ones go.
  [[gnu::noinline]] RowAddress* locate(const Run& run, RowAddress* next) {
    const Array& array = arrays_[run.part];
    const ptrdiff_t stride = recipe_.row_stride;
    uint64_t done = 0;
    for_each_chunk_row(array, run.rows, [&](uint64_t cell, uint64_t first, uint64_t count) {
      const uint64_t chunk_start = run.rows.first + done - first;
      const Range to{run.batch_row + std::exchange(done, done + count), count};
      const Chunk* const chunk = array.find(cell + recipe_.lanes[0].cell);
      if (chunk == nullptr) return copier_.fill(array, to);
      if (inputs_.crowded() && (chunk != latest_ || !array.in_blocks())) {
        next = copy(next);
        visited_ = {};
        inputs_.release();
      }
      latest_ = chunk;
      const auto [held, first_row] = array.hold(*chunk, {first, count}, inputs_);
      visited_[run.part % visited_.size()] = {
          run.part, {chunk_start + held.first, held.count}, first_row};

      const uint8_t* const source =
          first_row + (static_cast<ptrdiff_t>(first - held.first) * stride);
      if (count > 1 && recipe_.dense &&
          (count >= kLongRunRows || count * stride >= kLongRunBytes)) {
        return copier_.copy_dense(source, to);
      }
      for (uint64_t i = 0; i < count; ++i) {
        next->source = source + (static_cast<ptrdiff_t>(i) * stride);
        next->row = to.first + i;
        if (++next == rows_.data() + rows_.size()) next = copy(next);
      }
    });
    return next;
  }

  // Copies the rows before `end`, and gives where the following ones go.
  [[gnu::noinline]] RowAddress* copy(const RowAddress* end) {
    const std::span<const RowAddress> rows(rows_.data(), end);
    // A prefetch waits for its page to be looked up. One for each row, all at once, has those walks
    // run side by side.
    const std::vector<ptrdiff_t>& lines = recipe_.lanes[0].lines;
    for (const RowAddress& row : rows) __builtin_prefetch(row.source + lines.front());

    const size_t ahead = kTileRows + (kLinesAhead / lines.size());
    for (size_t first = 0, fetched = 0; first < rows.size(); first += kTileRows) {
      for (; fetched < std::min(rows.size(), first + ahead); ++fetched) {
        copier_.prefetch(rows[fetched].source);
      }
      copier_.copy(rows.subspan(first, std::min(kTileRows, rows.size() - first)));
    }
    return rows_.data();
  }

  // Rows that are copied together, move after move, while later ones are prefetched.
  static constexpr size_t kTileRows = 16;
  static constexpr size_t kLinesAhead = 32;
  // Dense runs this long are one copy, and need no prefetching.
  static constexpr uint64_t kLongRunRows = 64;
  static constexpr uint64_t kLongRunBytes = 2048;

  Arrays arrays_;
  const Recipe& recipe_;
  Copier copier_;
  Inputs& inputs_;
  const Chunk* latest_ = nullptr;
  std::array<Visited, 64> visited_{};
  std::array<RowAddress, 1024> rows_;
};

// For rows that run through several chunks.
class SplitRows {
 public:
  SplitRows(Arrays arrays, const Recipe& recipe, Inputs& inputs, std::span<const Target> targets)
      : arrays_(arrays), recipe_(recipe), inputs_(inputs), targets_(targets) {}

  void gather(std::span<const Run> runs) {
    for (const Run& run : runs) {
      const Array& array = arrays_[run.part];
      uint64_t batch_row = run.batch_row;
      for_each_chunk_row(array, run.rows, [&](uint64_t cell, uint64_t first, uint64_t count) {
        add(array, cell, first, {std::exchange(batch_row, batch_row + count), count});
      });
    }
    finish();
  }

 private:
  void add(const Array& array, uint64_t cell, uint64_t first, Range to) {
    const size_t lanes = recipe_.lanes.size();
    if (&array != array_ || cell != cell_) enter(array, cell);
    for (size_t lane = 0; unwritten_ && lane < lanes; ++lane) {
      if (std::span(bases_).last(lanes)[lane] == nullptr) copier(lane).fill(array, to);
    }
    for (uint64_t i = 0; i < to.count; ++i) {
      if (located_.size() == kMostLocated) finish();
      located_.push_back({bases_.size() - lanes,
                          static_cast<ptrdiff_t>(first + i) * recipe_.row_stride, to.first + i});
    }
  }

  void finish() {
    const size_t lanes = recipe_.lanes.size();
    for (size_t first = 0; first < located_.size(); first += kTileRows) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t next = lane + 1 < lanes ? lane + 1 : 0;
        for (const RowAddress row : tile(next == 0 ? first + kTileRows : first, next)) {
          copier(next).prefetch(row.source);
        }
        copier(lane).copy(tile(first, lane));
      }
    }
    located_.clear();
  }

  // Rows that are copied together, lane after lane, while their outputs stay in the cache.
  static constexpr size_t kTileRows = 16;
  static constexpr size_t kMostLocated = 4096;

  struct Located {
    size_t bases;      // Where the addresses of its chunks start, one for each lane.
    ptrdiff_t offset;  // Of the row in each of those chunks.
    uint64_t batch_row;
  };

  Copier copier(size_t lane) const { return {recipe_.lanes[lane], targets_}; }

  void enter(const Array& array, uint64_t cell) {
    if (inputs_.crowded()) {
      finish();
      bases_.clear();
      inputs_.release();
    }
    array_ = &array;
    cell_ = cell;
    unwritten_ = false;
    const Range all{0, array.chunk_rows()};
    for (const Lane& lane : recipe_.lanes) {
      const Chunk* const chunk = array.find(cell + lane.cell);
      bases_.push_back(chunk != nullptr ? array.hold(*chunk, all, inputs_).first_item : nullptr);
      unwritten_ = unwritten_ || chunk == nullptr;
    }
  }

  // Valid until the next call.
  std::span<const RowAddress> tile(size_t first, size_t lane) {
    size_t count = 0;
    for (size_t i = first; i < std::min(first + kTileRows, located_.size()); ++i) {
      if (const uint8_t* const base = bases_[located_[i].bases + lane]) {
        tile_[count++] = {base + located_[i].offset, located_[i].batch_row};
      }
    }
    return {tile_.data(), count};
  }

  Arrays arrays_;
  const Recipe& recipe_;
  Inputs& inputs_;
  std::span<const Target> targets_;
  std::vector<const uint8_t*> bases_;  // Null for a chunk that was never written.
  std::vector<Located> located_;
  std::array<RowAddress, kTileRows> tile_{};
  // The row of chunks whose addresses end `bases_`.
  const Array* array_ = nullptr;
  uint64_t cell_ = 0;
  bool unwritten_ = false;
};

}  // namespace

void gather(std::span<const PartRecipe> parts, std::span<const Run> runs, Inputs& inputs,
            std::span<const Target> targets) {
  while (!runs.empty()) {
    const Recipes& recipes = *parts[runs[0].part].recipes;
    size_t alike = 1;
    while (alike < runs.size() && parts[runs[alike].part].recipes == &recipes) ++alike;
    for (size_t index = 0; index < recipes.size(); ++index) {
      const size_t lanes = recipes[index].lanes.size();
      if (lanes == 1)
        WholeRows({parts, index}, recipes[index], inputs, targets).gather(runs.first(alike));
      if (lanes > 1)
        SplitRows({parts, index}, recipes[index], inputs, targets).gather(runs.first(alike));
    }
    runs = runs.subspan(alike);
  }
}

}  // namespace batchmill
