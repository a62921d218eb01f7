#pragma once

#include <cstdint>
#include <memory>

#include "memory/buffer.h"

// The last few blocks that were decoded on the spot, so that reading a source row by row does not
// decode a block for each row. One small cache serves the process; any thread may call it.
namespace batchmill::recent_blocks {

// Null if it is not there.
std::shared_ptr<const Buffer> find(uint64_t key);

void remember(uint64_t key, std::shared_ptr<const Buffer> block);

void forget(uint64_t first_key, uint64_t count);

}  // namespace batchmill::recent_blocks
