#pragma once

#include "codec/stream.h"

namespace batchmill {

// Its points are the starts of frames. It takes windows of up to 2 GiB, as `zstd --long=31` writes.
std::unique_ptr<DecodingStream> zstd_stream(Scroll file, const AccessPoint& from);

}  // namespace batchmill
