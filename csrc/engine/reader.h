#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/planner.h"
#include "engine/tasks.h"

namespace batchmill {

// Totals over the batches delivered, so they do not depend on how far the reader has run ahead.
struct ReaderStats {
  uint64_t batches = 0;
  uint64_t rows = 0;
  uint64_t bytes = 0;
  DecodeCounts decoded;
  int64_t fill_ns = 0;
};

// Makes a feed's batches on the thread pool, ahead of one consumer and in order.
//
// The ring has a slot for each coming step. Workers take whichever task is possible, and never wait
// for one another: fill the earliest slot whose blocks are there, else plan more slots, else decode
// the earliest missing block. Planning runs far ahead of filling, as far as memory allows, which is
// what decodes the next window while this one drains.
//
// Own it through a shared_ptr, and keep the feed alive until `cancel` has given true.
class Reader : public std::enable_shared_from_this<Reader> {
 public:
  struct Delivery {
    size_t pool;
    Batch batch;
  };

  // With no `read_ahead`, the size of the batches decides how many are made ahead.
  Reader(Feed& feed, Cursor cursor, size_t threads, std::optional<size_t> read_ahead);

  // Whether `take` may be called. The first call starts the work.
  bool poll();
  bool wait_for(std::chrono::milliseconds timeout);

  // Gives the next batch, or throws its error. Sources that call back are filled here.
  Delivery take();

  // Stops the work, waits for the tasks that are running, and frees the ring. Gives false, and may
  // be called again, if they outlast `patience` or if the caller is itself inside a `take`.
  bool cancel(std::chrono::milliseconds patience = std::chrono::hours(24));

  ReaderStats stats() const;

 private:
  struct Slot {
    PlannedStep planned;
    DecodeCounts counts;
    std::optional<Filled> filled;
  };

  enum class Consumer : uint8_t { kAway, kDozing, kWaiting };

  using Lock = std::unique_lock<std::mutex>;

  // All of these are called with the lock held; those that are given it let go while they work.
  bool deliverable() const;
  bool can_fill() const;
  bool can_plan() const;
  bool admissible(const PlannedStep& planned) const;
  bool should_wake_consumer() const;
  void dispatch();
  void work();
  void fill(Slot& slot, Lock& lock);
  void plan(Lock& lock);
  void admit(PlannedStep planned);
  void load(Lock& lock);

  Feed& feed_;
  const size_t threads_;
  const std::optional<size_t> read_ahead_;
  const uint64_t memory_limit_;
  const size_t plan_ahead_;
  std::atomic<uint64_t> memory_{0};  // Of the admitted loads.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<Planner> planner_;
  std::optional<PlannedStep> held_back_;  // Planned, and waiting for memory.
  std::deque<Slot> ring_;
  std::deque<std::shared_ptr<Load>> loads_;
  std::vector<Batch::Sizes> expected_;  // By pool.
  size_t depth_;                        // How many slots may be filled.
  size_t claimed_ = 0;                  // Slots at the front that are filled, or being filled.
  size_t unfilled_ = 0;
  size_t workers_ = 0;
  size_t running_ = 0;
  std::thread::id calling_back_;  // The consumer, while it fills a slot itself.
  bool worker_starting_ = false;
  bool planning_ = false;
  Consumer consumer_ = Consumer::kAway;
  bool from_disk_ = false;
  bool cancelled_ = false;
  std::exception_ptr planning_error_;
  ReaderStats stats_;
};

}  // namespace batchmill
