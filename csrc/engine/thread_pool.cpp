#include "engine/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <system_error>
#include <thread>

#include "base/fork.h"

namespace batchmill::thread_pool {
namespace {

constexpr std::chrono::seconds kIdleLife{2};

// Guarded by Table::kThreadPool.
struct Pool {
  uint64_t generation = process_generation();
  std::deque<std::function<void()>> tasks;
  std::condition_variable wake;
  size_t threads = 0;
  size_t idle = 0;
};

std::atomic<bool> backlog{false};

// Never destroyed, because its threads may outlive main(). A forked child abandons its parent's.
Pool& current_pool() {
  static Pool* pool = nullptr;
  if (pool == nullptr || pool->generation != process_generation()) pool = new Pool;
  return *pool;
}

void prepare_thread() {
  // Ctrl-C and the like are for the threads that Python knows.
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGABRT, SIGPROF}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
#ifdef __linux__
  pthread_setname_np(pthread_self(), "batchmill");
#endif
}

void work(Pool& pool) {
  prepare_thread();
  auto lock = lock_table(Table::kThreadPool);
  while (pool.wake.wait_for(lock, kIdleLife, [&] { return !pool.tasks.empty(); })) {
    auto task = std::move(pool.tasks.front());
    pool.tasks.pop_front();
    --pool.idle;
    backlog = pool.tasks.size() > pool.idle;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    ++pool.idle;
  }
  --pool.idle;
  --pool.threads;
}

}  // namespace

void submit(std::function<void()> task, size_t threads) {
  auto lock = lock_table(Table::kThreadPool);
  Pool& pool = current_pool();
  if (pool.tasks.size() >= pool.idle && pool.threads < threads) {
    try {
      std::thread(work, std::ref(pool)).detach();
      ++pool.threads;
      ++pool.idle;
    } catch (const std::system_error&) {
      if (pool.threads == 0) throw;  // Otherwise fewer threads do the work.
    }
  }
  pool.tasks.push_back(std::move(task));
  backlog = pool.tasks.size() > pool.idle;
  lock.unlock();
  pool.wake.notify_one();
}

bool has_waiting_tasks() { return backlog.load(std::memory_order_relaxed); }

}  // namespace batchmill::thread_pool
