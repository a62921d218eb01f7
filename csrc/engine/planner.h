#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/feed.h"
#include "order/epoch.h"

namespace batchmill {

struct Lease;

// One task: a block to decode, or remote extents to wait for. It holds what it has loaded, and
// counts against the reader's memory from its admission until the last lease lets go of it.
struct Load {
  std::optional<Needs::Wanted> wanted;
  Fetches fetches;  // What must arrive before it runs.
  uint64_t size = 0;

  // Guarded by the reader's mutex once admitted.
  std::atomic<uint64_t>* account = nullptr;
  size_t fetches_missing = 0;
  bool done = false;
  bool fetched = true;                    // False if a fetch failed.
  std::shared_ptr<const Buffer> decoded;  // Null if it failed; the batch will fail the same way.
  LoadCounts counts;                      // Until a batch that needed it is delivered.
  std::vector<std::weak_ptr<Lease>> waiting;

  Load() = default;
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() {
    if (account != nullptr) *account -= size;
  }
};

// Keeps one window's blocks in memory while batches are drawn from it.
struct Lease {
  std::vector<std::shared_ptr<Load>> loads;
  uint64_t bytes = 0;
  uint64_t room = 0;
  bool whole = true;  // False if the window needs more than that.
  std::shared_ptr<const Pass> pass;
  uint64_t number = 0;  // Among the loads of the pass.
  Fetches fetches;      // Of its remote extents.

  // What those refer to, if it may be held. The first batch that needs it fetches it.
  std::mutex second_round;
  std::optional<Fetches> referred;

  // Guarded by the reader's mutex, and constant once none is missing.
  bool admitted = false;
  bool counted = false;  // A slot has taken the counts of its loads.
  bool read_ahead = false;
  bool fetched = true;
  size_t missing = 0;
  Inputs::Decoded decoded;
};

struct PlannedStep {
  Step step;
  uint64_t epoch = 0;
  std::vector<std::shared_ptr<Lease>> leases;
  bool prepared = true;    // The leases hold every block that it needs.
  uint64_t new_bytes = 0;  // Of the loads that no earlier step has.
};

// Walks a reader's steps and works out which blocks each needs. One thread at a time uses it.
class Planner {
 public:
  Planner(const Feed& feed, Cursor cursor);

  // Gives nothing if the reader has no step in a whole epoch.
  std::optional<PlannedStep> next();

  // Lets go of the window that some pool other than `pool` is waiting to go on with, so that it
  // must be decoded again. Gives false if there is none.
  bool evict_other_than(size_t pool);

 private:
  std::optional<Step> next_own_step();
  std::shared_ptr<Lease> make_lease(const Step& step, uint64_t load, uint64_t room,
                                    uint64_t& new_bytes);

  const Feed& feed_;
  Cursor cursor_;
  std::optional<Epoch> epoch_;
  uint64_t step_ = 0;                                        // The one that the epoch gives next.
  std::map<size_t, std::shared_ptr<Lease>> current_;         // By pool.
  std::unordered_map<uint64_t, std::weak_ptr<Load>> loads_;  // So that windows share blocks.
  size_t sweep_at_ = 0;
};

}  // namespace batchmill
