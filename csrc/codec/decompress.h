// Whole-buffer decompressors, for any thread. Each fills all of `out` or throws CorruptData.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/bytes.h"
#include "memory/buffer.h"

namespace batchmill {

// A zlib stream, whose Adler-32 is checked.
void inflate_zlib(Bytes in, std::span<uint8_t> out);

// One gzip member, whose CRC-32 is checked.
void inflate_gzip(Bytes in, std::span<uint8_t> out);

// Deflate with no header and no checksum, as in a zip file.
void inflate_raw(Bytes in, std::span<uint8_t> out);

uint32_t zip_crc32(Bytes data);

// What a piece with this CRC-32 adds, by exclusive or, to that of data that goes on for so many
// bytes after it.
uint32_t zip_crc32_share(uint32_t crc, uint64_t bytes_after);

// All of a zlib or a raw stream whose size is not known. Over `limit` bytes count as damage.
Buffer inflate_unsized(Bytes in, bool is_raw, uint64_t limit);

// The start of what a zlib stream holds, as far as it is sound and at most `limit` bytes.
std::string inflate_start(Bytes in, size_t limit);

void decode_zstd(Bytes in, std::span<uint8_t> out);

// What its first frame says that it decodes to.
std::optional<uint64_t> zstd_size(Bytes in);

void decode_snappy(Bytes in, std::span<uint8_t> out);

void decode_brotli(Bytes in, std::span<uint8_t> out);

// Any number of gzip or zlib members.
void inflate_members(Bytes in, std::span<uint8_t> out);

void decode_lz4_frame(Bytes in, std::span<uint8_t> out);

// One LZ4 block, with no framing.
void decode_lz4(Bytes in, std::span<uint8_t> out);

// LZ4 blocks as HDF5's LZ4 filter frames them.
void decode_lz4_blocks(Bytes in, std::span<uint8_t> out);

}  // namespace batchmill
