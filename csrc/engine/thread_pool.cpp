#include "engine/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <exception>
#include <system_error>
#include <thread>

#include "base/bytes.h"
#include "base/fork.h"

namespace batchmill::thread_pool {
namespace {

using Clock = std::chrono::steady_clock;

// Guarded by Table::kThreadPool.
struct Pool {
  uint64_t generation = process_generation();
  std::deque<std::function<void()>> tasks;
  std::deque<std::pair<Clock::time_point, std::function<void()>>> later;  // The earliest first.
  std::condition_variable wake;
  size_t threads = 0;
  size_t idle = 0;
};

alignas(2 * kCacheLine) std::atomic<bool> backlog{false};

// Never destroyed, because its threads may outlive main(). A forked child abandons its parent's.
Pool& current_pool() {
  static Pool* pool = nullptr;
  if (pool == nullptr || pool->generation != process_generation()) pool = new Pool;
  return *pool;
}

void prepare_thread() {
  // The first throw on a thread allocates its state for exceptions, and aborts if it cannot.
  [[maybe_unused]] const volatile int unwinding = std::uncaught_exceptions();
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

// Gives nothing once the thread has been idle for long enough. The last one stays for later tasks.
std::function<void()> next_task(Pool& pool, std::unique_lock<std::mutex>& lock) {
  const auto retirement = Clock::now() + kIdleLife;
  std::function<void()> task;
  while (true) {
    const auto now = Clock::now();
    const auto due = pool.later.empty() ? Clock::time_point::max() : pool.later.front().first;
    if (due <= now) {
      task.swap(pool.later.front().second);
      pool.later.pop_front();
    } else if (!pool.tasks.empty()) {
      task.swap(pool.tasks.front());
      pool.tasks.pop_front();
    }
    if (task || (now >= retirement && (pool.later.empty() || pool.threads > 1))) return task;
    pool.wake.wait_until(lock, now < retirement ? std::min(due, retirement) : due);
  }
}

void work(Pool& pool) {
  prepare_thread();
  auto lock = lock_table(Table::kThreadPool);
  while (auto task = next_task(pool, lock)) {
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

void add_thread(Pool& pool) {
  try {
    std::thread(work, std::ref(pool)).detach();
    ++pool.threads;
    ++pool.idle;
  } catch (const std::system_error&) {
    if (pool.threads == 0) throw;  // Otherwise fewer threads do the work.
  }
}

}  // namespace

void submit(std::function<void()> task, size_t threads) {
  auto lock = lock_table(Table::kThreadPool);
  Pool& pool = current_pool();
  if (pool.tasks.size() >= pool.idle && pool.threads < threads) add_thread(pool);
  pool.tasks.push_back(std::move(task));
  backlog = pool.tasks.size() > pool.idle;
  lock.unlock();
  pool.wake.notify_one();
}

// Nobody is woken: every waiting thread wakes by itself before this is due.
void submit_later(std::function<void()> task) {
  const auto lock = lock_table(Table::kThreadPool);
  Pool& pool = current_pool();
  if (pool.threads == 0) add_thread(pool);
  pool.later.emplace_back(Clock::now() + kIdleLife, std::move(task));
}

bool has_waiting_tasks() { return backlog.load(std::memory_order_relaxed); }

}  // namespace batchmill::thread_pool
