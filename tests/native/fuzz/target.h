#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "memory/buffer.h"

// What the fuzz targets share. The core may throw an Error for any input; any other exception, and
// any broken `require`, is a finding.
namespace batchmill::fuzz {

inline void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "not true: %s\n", claim);
  std::abort();
}

// Gives false if the core refused the data.
template <typename Task>
bool accepts(const Task& task) {
  try {
    task();
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Takes a target's choices from the front of its input. They are zero once that runs out.
class Input {
 public:
  explicit Input(Bytes bytes) : rest_(bytes) {}

  Bytes take(size_t size) {
    const Bytes taken = rest_.first(std::min(size, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  // Little-endian.
  uint64_t number(size_t size = 1) {
    uint64_t value = 0;
    std::ranges::copy(take(size), reinterpret_cast<uint8_t*>(&value));
    return value;
  }

  Bytes rest() const { return rest_; }

 private:
  Bytes rest_;
};

// A copy that is followed by the slack that the core may read, and then by memory that it may not.
inline Buffer with_slack(Bytes bytes, uint8_t filler = 0) {
  Buffer copy(bytes.size());
  std::fill_n(std::ranges::copy(bytes, copy.data()).out, kSlack, filler);
  return copy;
}

inline bool same(Bytes a, Bytes b) { return as_text(a) == as_text(b); }

void try_input(Input input);

}  // namespace batchmill::fuzz
