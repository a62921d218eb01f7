#pragma once

#include <cstdint>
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

// Each row is `length` consecutive rows of the base that cross none of `bounds` (the first row of
// each run, and then the total). A column gains an axis if it is dense, and a level if not.
SourcePtr windows(SourcePtr base, Schema schema, std::vector<uint64_t> bounds, uint64_t length,
                  uint64_t stride);

// Has the base make these columns itself if it can, and is otherwise `converted`.
SourcePtr select(const SourcePtr& base, std::vector<Output> outputs);

// Reads the base's columns aside, a few rows at a time, and makes the outputs of them.
SourcePtr converted(const SourcePtr& base, std::vector<Output> outputs);

}  // namespace batchmill
