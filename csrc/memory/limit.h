#pragma once

#include <cstdint>

namespace batchmill {

// The most memory that this process could ever have: the machine's, with its swap, or less where a
// cgroup says so. The system grants more than that, and then kills whoever uses it.
uint64_t memory_limit();

}  // namespace batchmill
