#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "memory/buffer.h"

namespace batchmill {

// Whether to stream a copy of `size` bytes into a column of `total`. Such a column is evicted from
// the cache before its reader comes, and such a copy outweighs its ragged ends.
inline bool is_worth_streaming(size_t size, size_t total) {
  return size >= (size_t{8} << 10) && total >= (size_t{2} << 20);
}

// Does what its plain twin memcpy does, but writes past the cache where the processor can. That
// spares it reading each line that it is about to overwrite.
void copy_streaming(uint8_t* to, Bytes from);

// Appends, and streams if that is worth it.
inline void append_streaming(Buffer& column, Bytes bytes) {
  if (is_worth_streaming(bytes.size(), column.capacity())) {
    copy_streaming(column.extend(bytes.size()), bytes);
  } else {
    column.append(bytes);
  }
}

}  // namespace batchmill
