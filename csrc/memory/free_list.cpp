#include "memory/free_list.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <new>

#include "base/bytes.h"
#include "base/fork.h"

namespace batchmill::free_list {
namespace {

using Memory = std::span<uint8_t>;

constexpr size_t kAlwaysKept = size_t{32} << 20;
constexpr size_t kKeptForWindows = size_t{128} << 20;
constexpr size_t kSmallest = 512;
constexpr size_t kMapFrom = size_t{128} << 10;  // malloc would hoard these in each thread's arena.
constexpr size_t kHugePage = size_t{2} << 20;

// AddressSanitizer sees overruns only of exact allocations that are never reused.
#if defined(__SANITIZE_ADDRESS__) || defined(BATCHMILL_EXACT_BUFFERS)
constexpr bool kReuse = false;
#else
constexpr bool kReuse = true;
#endif

// Lies at the start of memory that is not in use.
struct Spare {
  Spare* next;
  size_t size;
};

// Eight sizes to each power of two.
size_t round_up(size_t size) {
  size = std::max(size, kSmallest);
  const size_t step = std::bit_floor(size) / 8;
  return ceil_div(size, step) * step;
}

size_t shelf_of(size_t rounded) {
  const auto power = static_cast<size_t>(std::bit_width(rounded)) - 1;
  return (8 * power) + ((rounded >> (power - 3)) & 7);
}

// All guarded by Table::kBuffers.
std::array<Spare*, size_t{8} * 64> shelves;
size_t spare_bytes = 0;
size_t used_bytes = 0;
size_t eviction_hand = 0;

// A whole window's blocks come back at once, and are wanted again a moment later.
size_t spare_limit() {
  return std::max(used_bytes, std::min(kAlwaysKept + (3 * used_bytes), kKeptForWindows));
}

Spare* pop(size_t shelf) {
  Spare* const spare = shelves[shelf];
  shelves[shelf] = spare->next;
  spare_bytes -= spare->size;
  return spare;
}

// Unlinks spares from every shelf in turn until at most `limit` bytes are left, and chains them.
Spare* evict_down_to(size_t limit) {
  Spare* chain = nullptr;
  while (spare_bytes > limit) {
    eviction_hand = (eviction_hand + 1) % shelves.size();
    if (shelves[eviction_hand] == nullptr) continue;
    Spare* const spare = pop(eviction_hand);
    spare->next = chain;
    chain = spare;
  }
  return chain;
}

void* allocate(size_t size) {
  void* memory = nullptr;
  if (size < kMapFrom || !kReuse) {
    return posix_memalign(&memory, kCacheLine, size) == 0 ? memory : nullptr;
  }
  memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  if (size >= kHugePage) madvise(memory, size, MADV_HUGEPAGE);
#endif
  return memory;
}

void deallocate(void* memory, size_t size) {
  if (size < kMapFrom || !kReuse) {
    std::free(memory);
  } else {
    munmap(memory, size);
  }
}

void deallocate_chain(Spare* chain) {
  while (chain != nullptr) {
    const Spare spare = *chain;
    deallocate(chain, spare.size);
    chain = spare.next;
  }
}

}  // namespace

Memory take(size_t size) {
  if (kReuse) {
    size = round_up(size);
    auto lock = lock_table(Table::kBuffers);
    // The next two sizes will do as well, and sizes that vary a little then share their memory.
    for (size_t shelf = shelf_of(size); shelf < shelf_of(size) + 3; ++shelf) {
      if (shelves[shelf] == nullptr) continue;
      Spare* const spare = pop(shelf);
      used_bytes += spare->size;
      return {reinterpret_cast<uint8_t*>(spare), spare->size};
    }
    // Spares of other sizes make way, so that the process does not grow while it has plenty.
    Spare* const evicted =
        evict_down_to(std::max(kAlwaysKept, spare_bytes - std::min(spare_bytes, size)));
    lock.unlock();
    deallocate_chain(evicted);
  }
  void* const memory = allocate(size);
  if (memory == nullptr) throw std::bad_alloc();
  const auto lock = lock_table(Table::kBuffers);
  used_bytes += size;
  return {static_cast<uint8_t*>(memory), size};
}

void give(Memory memory) noexcept {
  auto lock = lock_table(Table::kBuffers);
  used_bytes -= memory.size();
  if (!kReuse) {
    deallocate(memory.data(), memory.size());
    return;
  }
  Spare*& shelf = shelves[shelf_of(memory.size())];
  shelf = new (memory.data()) Spare{shelf, memory.size()};
  spare_bytes += memory.size();
  Spare* const evicted = evict_down_to(spare_limit());
  lock.unlock();
  deallocate_chain(evicted);
}

}  // namespace batchmill::free_list
