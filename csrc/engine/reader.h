#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "engine/batch_sizes.h"
#include "engine/planner.h"
#include "engine/read_ahead.h"
#include "engine/tasks.h"

namespace batchmill {

// Totals over the batches delivered, so they do not depend on how far the reader has run ahead.
struct ReaderStats {
  uint64_t batches = 0;
  uint64_t rows = 0;
  uint64_t bytes = 0;
  LoadCounts loaded;
  int64_t fill_ns = 0;
};

struct ReaderOptions {
  size_t threads = 1;
  // The most batches to make ahead. Without it, their size decides.
  std::optional<size_t> read_ahead;
  // What those batches may take together. The next one is made whatever its size.
  uint64_t batch_budget = UINT64_MAX;
  // How much local data this host can keep in the page cache, if it will need every row.
  uint64_t cache_budget = 0;
  bool pinned = false;  // The batches are for a GPU.
};

// Makes a feed's batches on the thread pool, ahead of one consumer and in order.
//
// The ring has a slot for each coming step. Workers take whichever task is possible: a piece of a
// costly batch that is being filled, else fill the earliest slot whose blocks are there, else plan
// more slots, else decode the earliest missing block. One waits for others only while they finish
// the last pieces of its batch. Planning runs far ahead of filling, as far as memory allows, which
// is what loads the next window while this one drains. Remote bytes are fetched as soon as they are
// planned, by no worker. While local ones come from disk, asking for them comes before all else.
//
// Own it through a shared_ptr, and keep the feed alive until `cancel` has given true.
class Reader : public std::enable_shared_from_this<Reader> {
 public:
  struct Delivery {
    size_t pool;
    Batch batch;
  };

  Reader(Feed& feed, Cursor cursor, const ReaderOptions& options);

  // Whether `take` may be called, which then stays so until it is. The first call starts the work.
  bool poll();
  bool wait_for(std::chrono::milliseconds timeout);

  // Gives the next batch, or throws its error. Sources that call back are filled here.
  Delivery take();

  // Says that the consumer may not come back. Unless `resume` is called within
  // thread_pool::kIdleLife, the reader cancels itself, which frees what it has read ahead.
  void park();
  // Gives false if that has happened.
  bool resume();

  // Stops the work, waits for the tasks that are running, and frees the ring. Gives false, and may
  // be called again, if they outlast `patience` or if the caller is itself inside a `take`.
  bool cancel(std::chrono::milliseconds patience = std::chrono::hours(24));

  ReaderStats stats() const;

 private:
  struct Slot {
    PlannedStep planned;
    LoadCounts counts;
    std::optional<Filled> filled;
    uint64_t bytes = 0;   // What its batch was expected to take when it was claimed.
    bool asking = false;  // A worker is asking the system for its pages.
    uint64_t asked_bytes = 0;
    bool needs_caller = false;  // A worker has found that it cannot fill it.
  };

  // How far a local disk has been asked to read ahead. See reader_disk.cpp.
  struct Disk {
    Sweep sweep;
    bool sweeping = false;
    bool sweep_is_due = true;  // It takes turns with the batches.
    bool probed = false;
    bool asking_in_order = false;
    uint64_t bytes_per_ask = 0;  // For each slot of the latest.
    size_t cold_for = 0;         // How many more slots to ask for, unless the disk is needed again.
    size_t asked = 0;            // Slots at the front whose pages were asked for, or never will be.
    uint64_t asked_bytes = 0;    // Of those slots.
  };

  // A batch's pieces. It lives on the stack of the thread that fills the batch.
  struct Pieces {
    const std::function<void(size_t)>& run;
    size_t count;
    size_t taken = 0;
    size_t finished = 0;
    std::condition_variable all_finished{};
  };

  // A dozing consumer would rather sleep on until several batches are ready.
  enum class Consumer : uint8_t { kAway, kDozing, kWaiting };

  using Lock = std::unique_lock<std::mutex>;

  // All of these are called with the lock held; those that are given it let go while they work.
  bool calls_back(const Slot& slot) const;
  uint64_t expected_bytes(const Slot& slot) const;
  bool next_is_ready() const;
  bool deliverable() const;
  bool can_fill() const;
  bool can_plan() const;
  bool can_help() const;
  bool can_ask() const;
  bool can_sweep() const;
  bool admissible(const PlannedStep& planned) const;
  bool should_wake_consumer() const;
  void dispatch();
  void work();
  void run_tasks(Lock& lock);
  void pass_over_callbacks();
  void free_ring();
  void fill(Slot& slot, Lock& lock);
  void fill_here(Lock& lock);
  void help(Pieces& pieces, Lock& lock);
  void plan(Lock& lock);
  void admit(PlannedStep planned);
  void start(const std::shared_ptr<Load>& load);
  void arrived(const std::weak_ptr<Load>& weak);
  void load(Lock& lock);
  void ask(Lock& lock);
  void sweep(Lock& lock);
  void note(const Report& report);
  Setting setting();

  void spread(size_t count, const std::function<void(size_t)>& piece);  // Without the lock.

  Feed& feed_;
  const ReaderOptions options_;
  const uint64_t block_budget_;
  const size_t plan_ahead_;
  std::atomic<uint64_t> block_bytes_{0};  // Of the admitted loads.

  alignas(2 * kCacheLine) mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<Planner> planner_;
  std::optional<PlannedStep> held_back_;  // Planned, and waiting for memory.
  std::deque<Slot> ring_;
  std::deque<std::shared_ptr<Load>> loads_;
  std::vector<Pieces*> offered_;  // Those with pieces that nobody has taken, the oldest first.
  BatchSizes sizes_;
  Disk disk_;
  uint64_t batch_bytes_ = 0;  // Of the claimed slots.
  size_t claimed_ = 0;        // Slots at the front: filled, being filled or left to the consumer.
  size_t unfilled_ = 0;
  size_t workers_ = 0;
  size_t running_ = 0;
  std::thread::id calling_back_;  // The consumer, while it fills a slot itself.
  bool worker_starting_ = false;
  bool planning_ = false;
  Consumer consumer_ = Consumer::kAway;
  std::atomic<bool> cancelled_ = false;  // Tasks read it without the lock.

  uint64_t parkings_ = 0;              // Calls of `park` and of `resume`.
  std::exception_ptr planning_error_;  // Follows the last slot.
  std::exception_ptr failure_;  // A worker ran out of memory between tasks, and all have stopped.
  ReaderStats stats_;
};

}  // namespace batchmill
