#pragma once

#include <cstddef>
#include <span>

#include "base/bytes.h"

namespace batchmill {

// Decodes a raw LZF stream. Returns whether it is valid and fills `out` exactly.
bool decode_lzf(Bytes in, std::span<uint8_t> out);

// The same, a byte at a time: the reference for tests.
bool decode_lzf_plain(Bytes in, std::span<uint8_t> out);

}  // namespace batchmill
