#pragma once

#include <cstddef>

#include "records/index.h"
#include "records/tfrecord/frame.h"

namespace batchmill::tfrecord {

// Whether a search after damage may stop at this header. A payload of 8 bytes and its checksum look
// like one too, but mostly of an impossible length.
inline bool header_is_plausible(const uint8_t* header) {
  return load<uint64_t>(header) <= kLargestRecord && header_is_valid(header);
}

// The offset of the first plausible header that lies wholly in `bytes`, or else `bytes.size()`.
size_t find_header(Bytes bytes);

}  // namespace batchmill::tfrecord
