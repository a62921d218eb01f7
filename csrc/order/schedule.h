#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace batchmill {

enum class Rule : uint8_t { kInterleave, kProportional, kLongest, kWeighted };

// Whether pools start again when they run out.
inline bool restarts(Rule rule) { return rule == Rule::kLongest || rule == Rule::kWeighted; }

// Which pool each step reads. For one thread.
//
// Every rule is a merge by time: a pool's k-th batch comes at start + (k + 1/2) / rate. So the
// next step is the top of a heap, and any step is found by bisection over time.
class Schedule {
 public:
  struct Entry {
    size_t pool;
    uint64_t steps;  // In one pass; at least 1.
    double weight;
  };

  struct Turn {
    size_t pool;
    uint64_t batch;  // How many the pool has given before.
    bool last;       // The pool gives no more.
  };

  Schedule() = default;
  // `entries` are in the order in which pools take turns. Rules that restart run for `steps`.
  Schedule(Rule rule, std::span<const Entry> entries, uint64_t max_active, uint64_t steps);

  uint64_t steps() const { return steps_; }

  // Moves to before that step, or to the end.
  void seek(uint64_t step);
  // Only before the end.
  Turn next();

  // How many batches each of `pools` pools has given.
  std::vector<uint64_t> given(size_t pools) const;

  // How many turns it has made one by one.
  uint64_t turns_made() const { return turns_made_; }

 private:
  struct Timeline {
    size_t pool;
    double start;
    double rate;
    uint64_t limit;
    uint64_t precedence;  // Among batches at the same time.
    uint64_t given = 0;

    double time(uint64_t batch) const {
      return start + ((static_cast<double>(batch) + 0.5) / rate);
    }
    uint64_t batches_before(double moment) const;
  };

  struct Due {
    double time;
    uint64_t precedence;
    size_t timeline;
    auto operator<=>(const Due&) const = default;
  };

  void interleave(std::span<const Entry> entries, uint64_t max_active);
  void enqueue(size_t timeline);

  std::vector<Timeline> timelines_;
  std::vector<Due> heap_;
  uint64_t steps_ = 0;
  uint64_t turns_made_ = 0;
};

}  // namespace batchmill
