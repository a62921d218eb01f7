#pragma once

#include <exception>
#include <functional>

#include "columns/batch.h"
#include "engine/planner.h"

// The work of a reader, apart from deciding when to do it. No lock is held during any of it.
namespace batchmill {

// A batch, or why there is none.
struct Filled {
  Batch batch;
  std::exception_ptr error;
  DecodeCounts decoded_on_the_spot;
  int64_t ns = 0;
  bool waited_for_disk = false;
};

// With `from_disk`, all the rows' pages are asked for at once, and not one fault after another.
Filled fill_batch(const Source& source, const PlannedStep& planned, const Batch::Sizes& expected,
                  bool from_disk);

struct Loaded {
  std::shared_ptr<const Buffer> decoded;
  DecodeCounts counts;
};

// Never throws. A block that cannot be decoded is left out, so the first batch that really needs it
// tries again and raises the error.
Loaded run_load(Feed& feed, const Load& load);

// Reads rows on this thread, with nothing decoded beforehand. It calls `heed` every so often, which
// may throw to end the read.
Batch read_batch(const Source& source, Rows rows, const std::function<void()>& heed = {});

}  // namespace batchmill
