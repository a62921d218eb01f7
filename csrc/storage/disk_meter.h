#pragma once

#include <cstdint>

#include "storage/fetch.h"

namespace batchmill {

// Tells whether one task had to go to a local disk, and what that cost. Used by one thread.
class DiskMeter {
 public:
  // Unless the data is thought to be `cold`, a thread asks the system only every few milliseconds.
  explicit DiskMeter(bool cold);

  // Gives whether this thread has read from disk since it last asked, and adds the cost.
  bool read(FetchCounts& counts);

 private:
  bool cold_;
  int64_t idle_ns_ = 0;
};

}  // namespace batchmill
