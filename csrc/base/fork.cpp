#include "base/fork.h"

#include <pthread.h>

#include <array>
#include <atomic>

#include "base/bytes.h"

namespace batchmill {
namespace {

// Each has two cache lines to itself, since processors fetch lines in pairs.
struct alignas(2 * kCacheLine) LoneMutex : std::mutex {};

using Mutexes = std::array<LoneMutex, static_cast<size_t>(Table::kBuffers) + kBufferShards>;

std::atomic<uint64_t> generation{0};

// Never destroyed: workers may still run while the process exits.
Mutexes& mutexes() {
  static auto* const instance = new Mutexes;
  return *instance;
}

void lock_all() {
  for (auto& mutex : mutexes()) mutex.lock();
}

void unlock_all() {
  for (auto& mutex : mutexes()) mutex.unlock();
}

void enter_child() {
  ++generation;
  unlock_all();
}

[[maybe_unused]] const int registered = pthread_atfork(lock_all, unlock_all, enter_child);

}  // namespace

std::unique_lock<std::mutex> lock_table(Table table, size_t shard) {
  return std::unique_lock<std::mutex>(mutexes()[static_cast<size_t>(table) + shard]);
}

uint64_t process_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace batchmill
