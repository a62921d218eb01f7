#pragma once

#include <cstddef>
#include <cstdint>

// The memory behind Buffer. It keeps 32 MB when nothing is in use, more in step with what is, and
// gives the rest back to the system. Any thread may call it.
//
// Each thread takes from a shard of its own, and memory goes back to the shard that it came from.
// So a worker shares its lock only with the consumer, who frees the worker's batches.
namespace batchmill::free_list {

struct Memory {
  uint8_t* data;
  size_t size;
  size_t shard;
};

// At least `size` bytes. Throws std::bad_alloc.
Memory take(size_t size);

// Takes back exactly what `take` gave.
void give(Memory memory) noexcept;

}  // namespace batchmill::free_list
