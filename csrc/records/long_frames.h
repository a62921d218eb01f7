#pragma once

#include <functional>
#include <memory>

#include "codec/stream.h"
#include "memory/buffer.h"

// A long zstd frame is a *stream* of blocks, each of which needs the decoder that gave the one
// before. Decoders wait here between blocks, in a process-wide table of limited size, so that
// reading a stream forwards decodes it once. Any other order is right too, but starts again. For
// any thread.
namespace batchmill::long_frames {

// Blocks are named by their keys, which within a stream are consecutive.
struct Stream {
  uint64_t first;
  uint64_t last;
  uint64_t decoder_bytes;
};

// Decodes blocks, the first of which starts the stream if there is no decoder yet. It gives each to
// `take`.
using Decode =
    std::function<void(std::unique_ptr<DecodingStream>& decoder, uint64_t first, uint64_t last,
                       const std::function<void(uint64_t key, Buffer)>& take)>;

// `heed` is called while another thread has the decoder, and may throw.
Buffer read(const Stream& stream, uint64_t key, const Decode& decode,
            const std::function<void()>& heed);

// Lets go of all that belongs to these keys.
void forget(uint64_t first, uint64_t last);

}  // namespace batchmill::long_frames
