#pragma once

#include <optional>
#include <vector>

#include "memory/free_list.h"

// Page-locked memory for batches that go to a GPU. Only a framework can make it, and workers cannot
// call one. So the pool notes what it lacked, and a Python thread adds that for later batches. Like
// torch's own pool, it has powers of two and never shrinks. Any thread may call it.
namespace batchmill::pinned {

// The shard of its memory, which is none of the free list's.
inline constexpr size_t kShard = SIZE_MAX;

// At least `size` bytes, if it has them.
std::optional<free_list::Memory> take(size_t size);

// Takes back what `take` gave, or takes new memory of a size that it lacked, for good.
void give(free_list::Memory memory) noexcept;

// The sizes that it has lacked since the last call.
std::vector<size_t> lacked();

}  // namespace batchmill::pinned
