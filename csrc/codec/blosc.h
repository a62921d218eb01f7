// Blosc, as HDF5's two Blosc filters store it. For any thread. A decoder fills all of `out`, or
// throws CorruptData or Unsupported.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/bytes.h"

namespace batchmill {

// Whether c-blosc2 has this filter and this codec built in. It would look for others on disk.
bool blosc_has(uint32_t filter, uint32_t codec);

// One Blosc 1 or Blosc 2 chunk.
void decode_blosc_chunk(Bytes in, std::span<uint8_t> out);

// A Blosc 2 frame that holds one chunk, which may be an array cut into tiles.
void decode_blosc_frame(Bytes in, std::span<uint8_t> out);

}  // namespace batchmill
