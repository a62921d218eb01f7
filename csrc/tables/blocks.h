#pragma once

#include <vector>

#include "order/layout.h"
#include "tables/pieces.h"

namespace batchmill::tables {

// Groups a file's rows into blocks, each a run of pieces of the largest of these leaves. The
// others' pieces and the dictionaries stick out of such a run, so it grows until they at most
// double it. Saved states depend on the result.
Layout blocks_of(std::vector<const Pieces*> leaves, uint64_t rows);

}  // namespace batchmill::tables
