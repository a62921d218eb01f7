#include "codec/filters.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/error.h"
#include "codec/blosc.h"
#include "codec/byte_reader.h"
#include "codec/crc32c.h"
#include "codec/decompress.h"
#include "codec/fletcher32.h"
#include "codec/lzf.h"
#include "codec/shuffle.h"
#include "memory/buffer.h"

namespace batchmill {
namespace {

uint32_t option(const Filter& filter, size_t index) {
  return index < filter.options.size() ? filter.options[index] : 0;
}

// Both kinds add four bytes at the end.
bool is_checksum(const Filter& filter) {
  return filter.id == FilterId::kFletcher32 || filter.id == FilterId::kCrc32c;
}

Bytes strip_crc32c(Bytes chunk) {
  ByteReader reader(chunk);
  const Bytes data = reader.take(chunk.size() - std::min(chunk.size(), sizeof(uint32_t)));
  if (reader.little_endian(4) != crc32c(data, 0)) throw CorruptData("its CRC-32C does not match");
  return data;
}

bool compresses(const Filter& filter) {
  if (filter.id == FilterId::kBitshuffle) return option(filter, 4) != 0;
  return filter.id != FilterId::kShuffle && !is_checksum(filter);
}

bool is_known(const Filter& filter) {
  switch (filter.id) {
    case FilterId::kShuffle:
      return option(filter, 0) > 0;
    case FilterId::kBitshuffle:
      return can_unbitshuffle({option(filter, 2), option(filter, 3), option(filter, 4)});
    case FilterId::kBlosc:
    case FilterId::kBlosc2:
      return blosc_has(option(filter, 5), option(filter, 6));
    case FilterId::kGzip:
    case FilterId::kFletcher32:
    case FilterId::kLzf:
    case FilterId::kLz4:
    case FilterId::kZstd:
    case FilterId::kZipDeflate:
    case FilterId::kGzipFile:
    case FilterId::kCrc32c:
    case FilterId::kSizedLz4:
      return true;
  }
  return false;
}

bool is_skipped(uint32_t skipped, size_t index) { return ((skipped >> index) & 1U) != 0; }

void require_size(size_t found, size_t expected) {
  if (found != expected) {
    throw CorruptData(message("it holds ", found, " bytes, not ", expected));
  }
}

void undo(const Filter& filter, Bytes in, std::span<uint8_t> out) {
  if (!compresses(filter)) require_size(in.size(), out.size());
  switch (filter.id) {
    case FilterId::kGzip:
      return inflate_zlib(in, out);
    case FilterId::kZipDeflate:
      return inflate_raw(in, out);
    case FilterId::kShuffle:
      return unshuffle(option(filter, 0), in, out);
    case FilterId::kLzf:
      if (!decode_lzf(in, out)) throw CorruptData("its LZF data is damaged");
      return;
    case FilterId::kBlosc:
      return decode_blosc_chunk(in, out);
    case FilterId::kBlosc2:
      return decode_blosc_frame(in, out);
    case FilterId::kLz4:
      return decode_lz4_blocks(in, out);
    case FilterId::kBitshuffle:
      return unbitshuffle({option(filter, 2), option(filter, 3), option(filter, 4)}, in, out);
    case FilterId::kZstd:
      return decode_zstd(in, out);
    case FilterId::kGzipFile:
      return inflate_gzip(in, out);
    case FilterId::kSizedLz4:
      require_size(ByteReader(in).little_endian(4), out.size());
      return decode_lz4(in.subspan(4), out);
    case FilterId::kFletcher32:
    case FilterId::kCrc32c:
      std::ranges::copy(in, out.begin());
  }
}

// The size that one filter's bytes decode to, if they say it.
std::optional<uint64_t> declared_size(const Filter& filter, Bytes stored) {
  if (!compresses(filter)) return stored.size();
  if (stored.size() < 5) return std::nullopt;
  switch (filter.id) {
    case FilterId::kSizedLz4:
      return ByteReader(stored).little_endian(4);
    case FilterId::kBlosc:
      return ByteReader(stored.subspan(4)).little_endian(4);
    case FilterId::kGzipFile:
      return ByteReader(stored.last(4)).little_endian(4);
    case FilterId::kZstd:
      return zstd_size(stored);
    default:
      return std::nullopt;
  }
}

Bytes strip_checksum(const Filter& filter, Bytes data) {
  return filter.id == FilterId::kCrc32c ? strip_crc32c(data) : strip_fletcher32(data);
}

}  // namespace

bool can_undo(std::span<const Filter> filters) {
  const bool is_zipped = !filters.empty() && filters.back().id == FilterId::kZipDeflate;
  return filters.size() <= kMaxFilters && std::ranges::all_of(filters, is_known) &&
         std::ranges::count_if(filters, compresses) <= (is_zipped ? 2 : 1);
}

uint64_t largest_decoded_size(std::span<const Filter> filters, uint32_t skipped, uint64_t stored) {
  constexpr uint64_t kBloscLimit = std::numeric_limits<int32_t>::max();
  uint64_t ratio = 1;
  for (size_t i = 0; i < std::min(filters.size(), kMaxFilters); ++i) {
    if (is_skipped(skipped, i) || !compresses(filters[i]) || ratio > UINT32_MAX) continue;
    switch (filters[i].id) {
      case FilterId::kBlosc:
      case FilterId::kBlosc2:
        return kBloscLimit;  // a header alone can stand for a run of any length
      case FilterId::kZstd:
      case FilterId::kBitshuffle:
        ratio *= 32768;  // four bytes make a run of 128 KiB
        break;
      default:
        ratio *= 1032;  // deflate's limit, which is above those of LZF and LZ4
    }
  }
  return std::min(stored, std::numeric_limits<uint64_t>::max() / ratio) * ratio;
}

Buffer undo_unsized(std::span<const Filter> filters, uint32_t skipped, Bytes stored,
                    uint64_t limit) {
  if (!can_undo(filters)) throw Unsupported("its filters have no native decoder");
  Buffer held;
  held.append(stored);
  for (size_t i = filters.size(); i-- > 0;) {
    const Filter& filter = filters[i];
    if (is_skipped(skipped, i)) continue;
    if (is_checksum(filter)) {
      held.truncate(strip_checksum(filter, held.bytes()).size());
    } else if (filter.id == FilterId::kGzip || filter.id == FilterId::kZipDeflate) {
      held = inflate_unsized(held.bytes(), filter.id == FilterId::kZipDeflate, limit);
    } else {
      const auto size = declared_size(filter, held.bytes());
      if (!size || *size > std::min(limit, largest_decoded_size({&filter, 1}, 0, held.size()))) {
        throw CorruptData("it gives no size, or an impossible one");
      }
      Buffer next(*size);
      undo(filter, held.bytes(), {next.data(), next.size()});
      held = std::move(next);
    }
  }
  return held;
}

void undo_filters(std::span<const Filter> filters, uint32_t skipped, Bytes stored,
                  std::span<uint8_t> out) {
  if (!can_undo(filters)) throw Unsupported("its filters have no native decoder");
  std::array<const Filter*, kMaxFilters> applied{};
  size_t count = 0;
  size_t checksums = 0;
  for (size_t i = 0; i < filters.size(); ++i) {
    if (is_skipped(skipped, i)) continue;
    applied[count++] = &filters[i];
    checksums += is_checksum(filters[i]) ? 1 : 0;
  }

  Bytes data = stored;
  Buffer held;  // owns `data` between two filters
  while (count > 0) {
    const Filter& filter = *applied[--count];
    if (is_checksum(filter)) {
      data = strip_checksum(filter, data);
      --checksums;
    } else if (count == 0) {
      return undo(filter, data, out);
    } else if (filter.id == FilterId::kZipDeflate) {
      held = inflate_unsized(data, true, (2 * out.size()) + 4096);  // No codec adds more.
      data = held.bytes();
    } else {
      const size_t size =
          compresses(filter) ? out.size() + checksums * kFletcher32Size : data.size();
      Buffer next(size);
      undo(filter, data, {next.data(), size});
      held = std::move(next);
      data = held.bytes();
    }
  }
  require_size(data.size(), out.size());
  std::ranges::copy(data, out.begin());
}

}  // namespace batchmill
