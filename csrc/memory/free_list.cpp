#include "memory/free_list.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <new>

#include "base/bytes.h"
#include "base/fork.h"

namespace batchmill::free_list {
namespace {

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

// Changed under its shard of Table::kBuffers. Other threads look without the lock, to see whether
// taking it is worth while.
struct alignas(2 * kCacheLine) Shard {
  std::array<std::atomic<Spare*>, size_t{8} * 64> shelves;
  std::atomic<size_t> spares;
  size_t eviction_hand;
};

std::array<Shard, kBufferShards> shards;
std::atomic<size_t> threads_seen{0};
std::atomic<size_t> next_to_evict{0};

struct alignas(2 * kCacheLine) Totals {
  std::atomic<size_t> spare;
  std::atomic<size_t> used;
} bytes;

size_t own_shard() {
  thread_local const size_t own = threads_seen++ % kBufferShards;
  return own;
}

// A whole shuffle window's blocks come back at once, and are wanted again a moment later.
size_t spare_limit() {
  const size_t used = bytes.used;
  return std::max(used, std::min(kAlwaysKept + (3 * used), kKeptForWindows));
}

// Null if the shelf is empty. The shard is locked.
Spare* pop(Shard& shard, size_t shelf) {
  Spare* const spare = shard.shelves[shelf].load(std::memory_order_relaxed);
  if (spare == nullptr) return nullptr;
  shard.shelves[shelf].store(spare->next, std::memory_order_relaxed);
  shard.spares.store(shard.spares - 1, std::memory_order_relaxed);
  bytes.spare -= spare->size;
  return spare;
}

// The next two sizes will do as well, and sizes that vary a little then share their memory.
Spare* find_spare(size_t number, size_t size) {
  for (size_t shelf = shelf_of(size); shelf < shelf_of(size) + 3; ++shelf) {
    if (shards[number].shelves[shelf].load(std::memory_order_relaxed) == nullptr) continue;
    const auto lock = lock_table(Table::kBuffers, number);
    if (Spare* const spare = pop(shards[number], shelf)) return spare;
  }
  return nullptr;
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

// Takes one spare from the shard, from each shelf in turn. Null if it has none.
Spare* evict_one(size_t number) {
  Shard& shard = shards[number];
  if (shard.spares == 0) return nullptr;
  const auto lock = lock_table(Table::kBuffers, number);
  while (shard.spares > 0) {
    shard.eviction_hand = (shard.eviction_hand + 1) % shard.shelves.size();
    if (Spare* const spare = pop(shard, shard.eviction_hand)) return spare;
  }
  return nullptr;
}

void evict_down_to(size_t limit) {
  while (bytes.spare > limit) {
    if (Spare* const spare = evict_one(next_to_evict++ % kBufferShards)) {
      deallocate(spare, spare->size);
    }
  }
}

}  // namespace

Memory take(size_t size) {
  const size_t own = own_shard();
  if (kReuse) {
    size = round_up(size);
    for (size_t i = 0; i < kBufferShards; ++i) {
      if (Spare* const spare = find_spare((own + i) % kBufferShards, size)) {
        bytes.used += spare->size;
        return {reinterpret_cast<uint8_t*>(spare), spare->size, own};
      }
    }
    // Spares of other sizes make way, so that the process does not grow while it has plenty.
    const size_t spare = bytes.spare;
    evict_down_to(std::max(kAlwaysKept, spare - std::min(spare, size)));
  }
  void* const memory = allocate(size);
  if (memory == nullptr) throw std::bad_alloc();
  bytes.used += size;
  return {static_cast<uint8_t*>(memory), size, own};
}

void give(Memory memory) noexcept {
  bytes.used -= memory.size;
  if (!kReuse) return deallocate(memory.data, memory.size);
  {
    const auto lock = lock_table(Table::kBuffers, memory.shard);
    Shard& shard = shards[memory.shard];
    std::atomic<Spare*>& shelf = shard.shelves[shelf_of(memory.size)];
    shelf.store(new (memory.data) Spare{shelf, memory.size}, std::memory_order_relaxed);
    shard.spares.store(shard.spares + 1, std::memory_order_relaxed);
    bytes.spare += memory.size;
  }
  evict_down_to(spare_limit());
}

}  // namespace batchmill::free_list
