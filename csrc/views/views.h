#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "sources/source.h"

// Sources made of other sources. The Python layer has checked that the parts fit together.
namespace batchmill {

// End to end. There is at least one part, and all have the same column types.
SourcePtr concat(std::vector<SourcePtr> parts);

// Side by side. There is at least one part, and all have the same size.
SourcePtr zip(std::vector<SourcePtr> parts);

// One int64 column with each row's own number.
SourcePtr row_numbers(uint64_t size);

// Row i is the base's row rows[i]. `owner` keeps those numbers alive.
SourcePtr subset(SourcePtr base, std::span<const int64_t> rows, std::shared_ptr<void> owner);

// Each row is `length` consecutive rows of the base that cross none of `seams` (see Source). A
// column gains an axis if it is dense, and a level if not.
SourcePtr windows(SourcePtr base, Schema schema, std::vector<uint64_t> seams, uint64_t length,
                  uint64_t stride);

// Parts of so many rows, end to end, with no column. Views over it say where their rows lie.
SourcePtr outline(const std::vector<uint64_t>& rows_by_part);

// One int64 column, with the length of each row of the base's only column, which holds lists.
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
