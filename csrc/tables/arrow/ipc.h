// Arrow's files and streams.
#pragma once

#include "base/stop.h"
#include "memory/buffer.h"
#include "tables/arrow/batches.h"

namespace batchmill::tables::arrow {

// The metadata of all the file's messages, in a form for caches and published indexes.
Buffer find_messages(const File& file, const Stop& stop);

// `messages` is what that gave, and is not trusted. Errors name the file.
BatchesPtr read_messages(FilePtr file, Bytes messages);

}  // namespace batchmill::tables::arrow
