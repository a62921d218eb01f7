// From the encodings of values and levels to plain arrays. Input is followed by kSlack readable
// bytes. Each function appends just `count` values, or throws CorruptData.
#pragma once

#include "tables/parquet/page.h"

namespace batchmill::tables::parquet {

// The hybrid of runs and packed bits, as bytes and as uint32.
void decode_levels(Bytes in, uint8_t most, uint64_t count, Buffer& out);
void decode_indices(Bytes in, uint64_t count, Buffer& out);

// Values of one size. A bool takes a byte.
void decode_fixed(Encoding encoding, Bytes in, const Stored& leaf, uint64_t count, Buffer& out);

// Appends their bytes to `text`, and as uint32 where each ends there to `ends`.
void decode_strings(Encoding encoding, Bytes in, uint64_t count, Buffer& text, Buffer& ends);

// The same for plain strings that are in `text` already, from `start` on, each after its length.
void find_plain_strings(Bytes text, uint64_t start, uint64_t count, Buffer& ends);

}  // namespace batchmill::tables::parquet
