#include "base/fork.h"

#include <pthread.h>

#include <array>
#include <atomic>

namespace batchmill {
namespace {

using Mutexes = std::array<std::mutex, static_cast<size_t>(Table::kCount)>;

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

std::unique_lock<std::mutex> lock_table(Table table) {
  return std::unique_lock(mutexes()[static_cast<size_t>(table)]);
}

uint64_t process_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace batchmill
