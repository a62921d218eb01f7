// HDF5's byte shuffle and bitshuffle filters, undone. For any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/bytes.h"

namespace batchmill {

// `in` holds the first byte of every item, then the second, and so on. `out` has the same size.
void unshuffle(size_t item_size, Bytes in, std::span<uint8_t> out);

struct BitshuffleOptions {
  uint32_t item_size;
  uint32_t block_items;  // 0 for the default
  uint32_t codec;        // 0 for none, 2 for LZ4, 3 for zstd
};

bool can_unbitshuffle(BitshuffleOptions options);

// Fills all of `out` or throws CorruptData.
void unbitshuffle(BitshuffleOptions options, Bytes in, std::span<uint8_t> out);

}  // namespace batchmill
