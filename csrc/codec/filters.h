// Undoes the filters of an HDF5 or Zarr chunk, or the compression of a zip member. Pure functions
// of their arguments, for any thread and any bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "memory/buffer.h"

namespace batchmill {

// The numbers are HDF5's, which end at 65535.
enum class FilterId : uint32_t {
  kGzip = 1,
  kShuffle = 2,  // options: the size of an item
  kFletcher32 = 3,
  kLzf = 32000,
  kBlosc = 32001,
  kLz4 = 32004,
  kBitshuffle = 32008,  // options: two versions, item size, items in a block, codec
  kZstd = 32015,
  kBlosc2 = 32026,
  kZipDeflate = 65536,
  kGzipFile = 65537,  // With gzip's own header, where kGzip has zlib's.
  kCrc32c = 65538,
  kSizedLz4 = 65539,  // One block, after its decoded size.
};

struct Filter {
  FilterId id;
  std::vector<uint32_t> options;
};

// A chunk's mask has one bit for each filter.
inline constexpr size_t kMaxFilters = 32;

// Whether undo_filters can undo this pipeline: it knows each filter with these options, and at most
// one of them compresses, besides a zip file's deflate at the end.
bool can_undo(std::span<const Filter> filters);

// The most that `stored` bytes can decode to. Lets a caller refuse a size before allocating it.
uint64_t largest_decoded_size(std::span<const Filter> filters, uint32_t skipped, uint64_t stored);

// Decodes a chunk whose size only its own bytes say. Over `limit` bytes count as damage.
Buffer undo_unsized(std::span<const Filter> filters, uint32_t skipped, Bytes stored,
                    uint64_t limit);

// Decodes `stored` into all of `out`. `filters` are in the order that the writer applied them, and
// bit i of `skipped` says that it left out filter i. Throws CorruptData if the bytes are damaged or
// decode to another size, and Unsupported for what this build cannot decode.
void undo_filters(std::span<const Filter> filters, uint32_t skipped, Bytes stored,
                  std::span<uint8_t> out);

}  // namespace batchmill
