#pragma once

#include <exception>
#include <functional>

#include "columns/batch.h"
#include "engine/planner.h"

// The work of a reader, apart from deciding when to do it. No lock is held during any of it.
namespace batchmill {

// What a reader tells each of its tasks.
struct Setting {
  bool cold;                   // Local data has lately come from disk.
  std::function<void()> heed;  // Throws once the reader is cancelled.
  Inputs::Spread spread;
  bool pinned;
  bool on_caller;  // As for Inputs.
};

// What each task tells the reader.
struct Report {
  LoadCounts counts;
  bool went_to_disk = false;
};

// A batch, or why there is none.
struct Filled : Report {
  Batch batch;
  std::exception_ptr error;
  bool needs_caller = false;  // Then it has neither.
  int64_t ns = 0;             // On all threads.
  size_t pieces = 1;          // The most that were offered at once.
};

// What the leases lack is fetched and decoded on the spot.
Filled fill_batch(const Feed& feed, const PlannedStep& planned, const Batch::Sizes& expected,
                  const Setting& setting);

struct Loaded : Report {
  std::shared_ptr<const Buffer> decoded;
  bool fetched = true;
};

// Never throws. What cannot be fetched or decoded is left out, so the first batch that really needs
// it tries again and raises the error.
Loaded run_load(Feed& feed, const Load& load, const Inputs::Decoded& helpers,
                const Setting& setting);

// Reads rows on this thread, with nothing decoded beforehand. It calls `heed` every so often, which
// may throw to end the read. Without `draws`, a source that draws does so afresh.
Batch read_batch(const Source& source, Rows rows, const std::function<void()>& heed = {},
                 std::vector<uint64_t> draws = {}, bool on_caller = false);

}  // namespace batchmill
