#pragma once

#include <atomic>
#include <stdexcept>

namespace batchmill {

// Lets one thread ask long work on another to end.
class Stop {
 public:
  void request() { requested_ = true; }
  bool requested() const { return requested_.load(std::memory_order_relaxed); }

  // Whoever requested the stop is expected to ignore the exception.
  void throw_if_requested() const {
    if (requested()) throw std::runtime_error("stopped");
  }

 private:
  std::atomic<bool> requested_{false};
};

}  // namespace batchmill
