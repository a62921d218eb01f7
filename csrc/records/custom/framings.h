// The framings of custom formats. Each passes over `header` bytes at the start of a file, and takes
// a file of no bytes for one with no records. If it `decompresses`, that is of the decoded data.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "records/framing.h"

namespace batchmill {

// Unless it decompresses, its indexes have no table, so they cost nothing and cannot be cached.
FramingPtr fixed_size_framing(uint64_t size, uint64_t header, bool decompresses);

// The integer before each record, which counts the bytes after it.
struct LengthPrefix {
  size_t width;
  bool big_endian;
  bool is_signed;
};

FramingPtr length_prefixed_framing(LengthPrefix prefix, uint64_t header, bool decompresses);

// The last record needs no delimiter. The first `header_lines` records are not rows.
FramingPtr delimited_framing(std::string delimiter, uint64_t header, uint64_t header_lines,
                             bool decompresses);

// Lines as records/walk.h has them.
FramingPtr lines_framing(uint64_t header, uint64_t header_lines, bool decompresses);

// Records that someone else found in one file. Both lists are as long, and must outlive the scan.
FramingPtr listed_framing(std::span<const int64_t> offsets, std::span<const int64_t> lengths);

}  // namespace batchmill
