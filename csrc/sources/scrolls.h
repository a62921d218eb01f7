// Files as scrolls, whatever their storage. The file and the inputs must outlive the scroll.
#pragma once

#include "base/scroll.h"
#include "sources/inputs.h"

namespace batchmill {

// For a walk through the whole file. Remote data is streamed, and held only until it is passed.
// Of a local file, what the walk jumps over is not read.
Scroll scroll_through(const File& file, Inputs& inputs);

// For a read that is expected to stay inside `expected`.
Scroll scroll_within(Extent expected, Inputs& inputs);

}  // namespace batchmill
