#include "memory/pinned.h"

#include <array>
#include <bit>
#include <utility>

#include "base/fork.h"

namespace batchmill::pinned {
namespace {

// More than this comes of a reader that no Python thread is serving.
constexpr size_t kMostLacked = 256;

// Guarded by Table::kPinned. A spare starts with the address of the next of its size.
std::array<uint8_t*, 64> spares;
std::array<size_t, kMostLacked> missed;
size_t misses = 0;

uint8_t*& next_of(uint8_t* spare) { return *reinterpret_cast<uint8_t**>(spare); }

}  // namespace

std::optional<free_list::Memory> take(size_t size) {
  size = std::bit_ceil(size);
  const auto lock = lock_table(Table::kPinned);
  if (uint8_t*& first = spares[std::countr_zero(size)]; first != nullptr) {
    return free_list::Memory{std::exchange(first, next_of(first)), size, kShard};
  }
  if (misses < kMostLacked) missed[misses++] = size;
  return std::nullopt;
}

void give(free_list::Memory memory) noexcept {
  const auto lock = lock_table(Table::kPinned);
  next_of(memory.data) = std::exchange(spares[std::countr_zero(memory.size)], memory.data);
}

std::vector<size_t> lacked() {
  const auto lock = lock_table(Table::kPinned);
  return {missed.begin(), missed.begin() + std::exchange(misses, 0)};
}

}  // namespace batchmill::pinned
