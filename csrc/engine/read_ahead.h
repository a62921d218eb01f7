// Has the system read local files into the page cache, in the order in which a reader needs them.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/tasks.h"

namespace batchmill {

struct Asked : Report {
  uint64_t bytes = 0;
};

// Asks for the pages under these rows, and under their blocks. If the data is not known to be
// `cold`, it stops once the first few turn out to be in memory. Never throws.
Asked read_ahead(const Source& source, Rows rows, bool cold);

// A trip in large pieces through the pools that are shuffled uniformly, for a host that will need
// all their rows and can keep them. One thread at a time uses it.
class Sweep {
 public:
  // It does nothing if those pools take more than `budget`.
  Sweep(const Feed& feed, uint64_t budget) : feed_(feed), budget_(budget) {}

  bool finished() const { return pool_ >= feed_.order().pools(); }

  // Asks for the next piece. Never throws.
  Asked advance();

 private:
  void measure();

  const Feed& feed_;
  uint64_t budget_;
  std::vector<uint64_t> bytes_;  // By pool.
  size_t pool_ = 0;
  uint64_t row_ = 0;
};

}  // namespace batchmill
