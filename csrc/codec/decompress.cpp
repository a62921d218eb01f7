#include "codec/decompress.h"

#include <brotli/decode.h>
#include <lz4.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <zlib-ng.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <new>

#include "base/error.h"
#include "codec/byte_reader.h"

#ifdef BATCHMILL_LIBDEFLATE
#include <libdeflate.h>
#endif

namespace batchmill {
namespace {

enum Wrapper : uint8_t { kRaw, kZlib, kGzip };

#ifdef BATCHMILL_LIBDEFLATE

bool inflate(Bytes in, std::span<uint8_t> out, Wrapper wrapper) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  const auto decompress = std::array{libdeflate_deflate_decompress, libdeflate_zlib_decompress,
                                     libdeflate_gzip_decompress}[wrapper];
  return decompress(state.get(), in.data(), in.size(), out.data(), out.size(), nullptr) ==
         LIBDEFLATE_SUCCESS;
}

#else

bool inflate(Bytes in, std::span<uint8_t> out, Wrapper wrapper) {
  constexpr size_t kMostAtOnce = std::numeric_limits<uint32_t>::max();
  zng_stream stream{};
  const int bits = std::array{-MAX_WBITS, MAX_WBITS, MAX_WBITS + 16}[wrapper];
  if (zng_inflateInit2(&stream, bits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<zng_stream, decltype(&zng_inflateEnd)> owner(&stream, zng_inflateEnd);
  stream.next_in = in.data();
  stream.next_out = out.data();
  int32_t status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = std::min(kMostAtOnce, in.size() - stream.total_in);
    stream.avail_out = std::min(kMostAtOnce, out.size() - stream.total_out);
    status = zng_inflate(&stream, Z_NO_FLUSH);
  }
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  return status == Z_STREAM_END && stream.total_out == out.size();
}

#endif

}  // namespace

void inflate_zlib(Bytes in, std::span<uint8_t> out) {
  if (!inflate(in, out, kZlib)) throw CorruptData("its gzip data is damaged");
}

void inflate_gzip(Bytes in, std::span<uint8_t> out) {
  if (!inflate(in, out, kGzip)) throw CorruptData("its gzip data is damaged");
}

void inflate_raw(Bytes in, std::span<uint8_t> out) {
  if (!inflate(in, out, kRaw)) throw CorruptData("its deflated data is damaged");
}

uint32_t zip_crc32(Bytes data) { return zng_crc32_z(0, data.data(), data.size()); }

uint32_t zip_crc32_share(uint32_t crc, uint64_t bytes_after) {
  return zng_crc32_combine(crc, 0, static_cast<int64_t>(bytes_after));
}

Buffer inflate_unsized(Bytes in, bool is_raw, uint64_t limit) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;
  zng_stream stream{};
  if (zng_inflateInit2(&stream, is_raw ? -MAX_WBITS : MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<zng_stream, decltype(&zng_inflateEnd)> owner(&stream, zng_inflateEnd);
  Buffer out;
  stream.next_in = in.data();
  int32_t status = Z_OK;
  while (status == Z_OK && out.size() <= limit) {
    stream.avail_in = std::min(kMostAtOnce, in.size() - stream.total_in);
    stream.avail_out = std::min(kMostAtOnce, out.size() + (2 * in.size()) + 256);
    stream.next_out = out.reserve(stream.avail_out);
    status = zng_inflate(&stream, Z_NO_FLUSH);
    out.advance(stream.total_out - out.size());
  }
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != Z_STREAM_END || out.size() > limit)
    throw CorruptData("its deflated data is damaged");
  return out;
}

std::string inflate_start(Bytes in, size_t limit) {
  constexpr size_t kBestRatio = 1032;
  std::string out(std::min(limit, in.size() * kBestRatio), '\0');
  size_t size = out.size();
  zng_uncompress(reinterpret_cast<uint8_t*>(out.data()), &size, in.data(), in.size());
  out.resize(size);
  return out;
}

void decode_zstd(Bytes in, std::span<uint8_t> out) {
  static thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  // An error is a size near the largest.
  if (ZSTD_decompressDCtx(context.get(), out.data(), out.size(), in.data(), in.size()) !=
      out.size()) {
    throw CorruptData("its zstd data is damaged");
  }
}

std::optional<uint64_t> zstd_size(Bytes in) {
  const uint64_t size = ZSTD_getFrameContentSize(in.data(), in.size());
  return size < ZSTD_CONTENTSIZE_ERROR ? std::optional(size) : std::nullopt;
}

void decode_snappy(Bytes in, std::span<uint8_t> out) {
  size_t size = out.size();
  if (snappy_uncompress(reinterpret_cast<const char*>(in.data()), in.size(),
                        reinterpret_cast<char*>(out.data()), &size) != SNAPPY_OK ||
      size != out.size()) {
    throw CorruptData("its Snappy data is damaged");
  }
}

void decode_brotli(Bytes in, std::span<uint8_t> out) {
  size_t size = out.size();
  if (BrotliDecoderDecompress(in.size(), in.data(), &size, out.data()) !=
          BROTLI_DECODER_RESULT_SUCCESS ||
      size != out.size()) {
    throw CorruptData("its Brotli data is damaged");
  }
}

void inflate_members(Bytes in, std::span<uint8_t> out) {
  if (inflate(in, out, kGzip)) return;
  zng_stream stream{};
  if (zng_inflateInit2(&stream, MAX_WBITS + 32) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<zng_stream, decltype(&zng_inflateEnd)> owner(&stream, zng_inflateEnd);
  stream.next_in = in.data();
  stream.avail_in = in.size();
  stream.next_out = out.data();
  stream.avail_out = out.size();
  while (zng_inflate(&stream, Z_FINISH) == Z_STREAM_END) {
    if (stream.next_out == out.data() + out.size()) return;
    zng_inflateReset(&stream);
  }
  throw CorruptData("its gzip data is damaged");
}

void decode_lz4_frame(Bytes in, std::span<uint8_t> out) {
  LZ4F_dctx* context = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) != 0)
    throw std::bad_alloc();
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> owner(
      context, LZ4F_freeDecompressionContext);
  size_t read = in.size();
  size_t written = out.size();
  if (LZ4F_decompress(context, out.data(), &written, in.data(), &read, nullptr) != 0 ||
      written != out.size()) {
    throw CorruptData("its LZ4 data is damaged");
  }
}

void decode_lz4(Bytes in, std::span<uint8_t> out) {
  constexpr size_t kLargest = std::numeric_limits<int>::max();
  const auto size = static_cast<int>(out.size());
  if (std::max(in.size(), out.size()) > kLargest ||
      LZ4_decompress_safe(reinterpret_cast<const char*>(in.data()),
                          reinterpret_cast<char*>(out.data()), static_cast<int>(in.size()),
                          size) != size) {
    throw CorruptData("its LZ4 data is damaged");
  }
}

void decode_lz4_blocks(Bytes in, std::span<uint8_t> out) {
  ByteReader reader(in);
  const uint64_t size = reader.big_endian(8);
  const uint64_t block_size = reader.big_endian(4);
  if (size != out.size() || block_size == 0)
    throw CorruptData("its LZ4 header gives the wrong size");
  while (!out.empty()) {
    const auto block = out.first(std::min<uint64_t>(block_size, out.size()));
    const Bytes stored = reader.take(reader.big_endian(4));
    if (stored.size() == block.size()) {
      std::ranges::copy(stored, block.begin());
    } else {
      decode_lz4(stored, block);
    }
    out = out.subspan(block.size());
  }
}

}  // namespace batchmill
