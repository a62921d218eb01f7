// The framings of custom formats. Each passes over `header` bytes at the start of a file, and takes
// a file of no bytes for one with no records.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "records/framing.h"

namespace batchmill {

// Its indexes have no table, so they cost nothing and cannot be cached.
FramingPtr fixed_size_framing(uint64_t size, uint64_t header);

// The integer before each record, which counts the bytes after it.
struct LengthPrefix {
  size_t width;
  bool big_endian;
  bool is_signed;
};

FramingPtr length_prefixed_framing(LengthPrefix prefix, uint64_t header);

// The last record needs no delimiter. The first `header_lines` records are not rows.
FramingPtr delimited_framing(std::string delimiter, uint64_t header, uint64_t header_lines);

// Lines of UTF-8 that end with LF, CR LF or CR. Blank ones are not records, and a line's byte order
// mark is not part of it.
FramingPtr lines_framing(uint64_t header, uint64_t header_lines);

// Records that someone else found in one file. Both lists are as long, and must outlive the scan.
FramingPtr listed_framing(std::span<const int64_t> offsets, std::span<const int64_t> lengths);

}  // namespace batchmill
