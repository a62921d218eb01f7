#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "sources/source.h"

// Sources made of other sources. The Python layer has checked that the parts fit together.
namespace batchmill {

// End to end. There is at least one part, and all have the same column types.
SourcePtr concat(std::vector<SourcePtr> parts);

// Side by side. There is at least one part, and all have the same size.
SourcePtr zip(std::vector<SourcePtr> parts);

// One int64 column with each row's own number, or with `constant`.
SourcePtr row_numbers(uint64_t size, std::optional<uint64_t> constant = {});

// Row i is the base's row rows[i], and neighbours are `step` apart there. `owner` keeps those
// numbers alive.
SourcePtr subset(SourcePtr base, std::span<const int64_t> rows, int64_t step,
                 std::shared_ptr<void> owner);

// The base's rows whose bits are set, the low bit of a word first. `owner` keeps the words alive.
SourcePtr filtered(SourcePtr base, std::span<const uint64_t> bits, std::shared_ptr<void> owner);

// The base, with the integers or strings of some columns hashed to int64 values below their
// `buckets`. The others have 0 there.
SourcePtr hashed(const SourcePtr& base, Schema schema, std::vector<uint64_t> buckets);

// Which of a base's rows make each window. One is anchored at every `stride`-th row that has
// `before` rows before it and `after` rows after it, none of them across a seam (see Source).
struct Windowing {
  std::vector<uint64_t> seams;
  uint64_t stride = 1;
  uint64_t before = 0;
  uint64_t after = 0;
  // The rows at these distances from the anchor, in runs. One past a seam is the row at that seam.
  std::vector<std::pair<int64_t, uint64_t>> offsets;
  std::vector<std::string> pads;  // If given, each column's value for the rows past a seam.
  bool adds_axis = true;          // To a dense column; the others gain a level.
};
SourcePtr windows(SourcePtr base, Schema schema, Windowing windowing);
// The same windows, with one bool column that is false for each row past a seam.
SourcePtr window_mask(Schema schema, Windowing windowing);

// Each row is a run of the base's rows, which become a list, or the first axis of a dense column.
struct SegmentedPart {
  std::string name;
  uint64_t rows = 0;
  uint64_t base_rows = 0;
  // One more than `rows`, ascending and inside `base_rows`. Without them each row has them all.
  std::span<const int64_t> offsets;
};
// `sides` are those of an open column, and `owner` keeps the offsets alive.
SourcePtr segments(SourcePtr base, Schema schema, std::vector<SegmentedPart> parts,
                   std::vector<uint64_t> sides, std::shared_ptr<void> owner);

// One dense column, of a base with a list of int32 or int64 places and a list of values. Values for
// the same place add up.
SourcePtr scattered(const SourcePtr& base, ColumnType type);

// Parts of so many rows, end to end, with no column. Views over it say where their rows lie.
// `gaps` are the rows, ascending, before which something was left out.
SourcePtr outline(const std::vector<uint64_t>& rows_by_part, std::vector<uint64_t> gaps);

// Each code that may occur and the one that it becomes, in the order of the former.
using Recoding = std::vector<std::pair<int64_t, int64_t>>;

// The base, with other codes in one dense column of integers. Its rows come in runs, each with a
// recoding of its own; an empty one changes nothing. `bounds` are their first rows and the total.
SourcePtr recoded(const SourcePtr& base, size_t column, std::vector<uint64_t> bounds,
                  std::vector<Recoding> recodings);

// The base without its last column, which is dense and of bools. A row in which one of those is
// `missing` is a SchemaMismatch with that `cause`.
SourcePtr complete(const SourcePtr& base, bool missing, std::string cause);

// For each of the base's columns, which hold lists, an int64 column with their lengths.
SourcePtr lengths(const SourcePtr& base);

// Appends the columns for `rows`, of which the base gave `given`.
using Convert = std::function<void(Rows rows, Column given, Columns out)>;

// The rows of a base of one column, converted on the consumer's thread, once a batch.
SourcePtr callback(const SourcePtr& base, Schema schema, Convert convert);

// Has the base make these columns itself if it can, and is otherwise `converted`.
SourcePtr select(const SourcePtr& base, std::vector<Output> outputs);

// Reads the base's columns aside, a few rows at a time, and makes the outputs of them.
SourcePtr converted(const SourcePtr& base, std::vector<Output> outputs);

}  // namespace batchmill
