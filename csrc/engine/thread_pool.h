#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

// The process's one set of worker threads. They never touch Python. They start when needed and end
// when idle, and a forked child gets its own. Any thread may call these.
namespace batchmill::thread_pool {

// Runs `task`, which must not throw, in its turn. The pool may grow to `threads` threads for it.
void submit(std::function<void()> task, size_t threads);

// How long a thread lives with nothing to do.
inline constexpr std::chrono::seconds kIdleLife{2};

// Runs `task`, which must be short and must not throw, once kIdleLife has passed.
void submit_later(std::function<void()> task);

// Whether tasks are waiting for a thread, so that a long one should give way.
bool has_waiting_tasks();

}  // namespace batchmill::thread_pool
