#pragma once

#include <cstdint>
#include <span>

// The memory behind Buffer. It keeps 32 MB when nothing is in use, more in step with what is, and
// gives the rest back to the system. Any thread may call it.
namespace batchmill::free_list {

inline constexpr size_t kLargest = size_t{1} << 46;

// At least `size` bytes. Throws std::bad_alloc.
std::span<uint8_t> take(size_t size);

// Takes back exactly what `take` gave.
void give(std::span<uint8_t> memory) noexcept;

}  // namespace batchmill::free_list
