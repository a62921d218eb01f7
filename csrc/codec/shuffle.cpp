#include "codec/shuffle.h"

#include <blosc2.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "codec/byte_reader.h"
#include "codec/decompress.h"
#include "memory/buffer.h"

namespace batchmill {
namespace {

// c-blosc2's vector kernels take no more than these.
constexpr size_t kMaxKernelBytes = std::numeric_limits<int32_t>::max();
constexpr size_t kMaxKernelItem = 255;

constexpr uint32_t kLz4 = 2;
constexpr uint32_t kZstd = 3;

void require_success(int32_t result) {
  if (result < 0) throw CorruptData("it cannot be unshuffled");
}

void unshuffle_plain(size_t item_size, size_t items, const uint8_t* in, uint8_t* out) {
  for (size_t item = 0; item < items; ++item) {
    for (size_t byte = 0; byte < item_size; ++byte) *out++ = in[byte * items + item];
  }
}

void unshuffle_narrow(size_t item_size, size_t items, const uint8_t* in, uint8_t* out) {
  require_success(blosc2_unshuffle(static_cast<int32_t>(item_size),
                                   static_cast<int32_t>(item_size * items), in, out));
}

// The rows of a table can be wider than the kernel's items, so they go through it in strips.
void unshuffle_wide(size_t item_size, size_t items, const uint8_t* in, uint8_t* out) {
  constexpr size_t kStrip = 128;
  Buffer strip(kStrip * items);
  for (size_t start = 0; start < item_size; start += kStrip) {
    const size_t width = std::min(kStrip, item_size - start);
    unshuffle_narrow(width, items, in + start * items, strip.data());
    for (size_t item = 0; item < items; ++item) {
      std::memcpy(out + item * item_size + start, strip.data() + item * width, width);
    }
  }
}

}  // namespace

void unshuffle(size_t item_size, Bytes in, std::span<uint8_t> out) {
  const size_t items = in.size() / item_size;
  if (items == 0 || in.size() > kMaxKernelBytes) {
    unshuffle_plain(item_size, items, in.data(), out.data());
  } else if (item_size > kMaxKernelItem) {
    unshuffle_wide(item_size, items, in.data(), out.data());
  } else {
    unshuffle_narrow(item_size, items, in.data(), out.data());
  }
  std::ranges::copy(in.subspan(items * item_size), out.subspan(items * item_size).begin());
}

bool can_unbitshuffle(BitshuffleOptions options) {
  return options.item_size > 0 && options.block_items % 8 == 0 &&
         (options.codec == 0 || options.codec == kLz4 || options.codec == kZstd);
}

// Each block of a multiple of eight items is transposed, and compressed, by itself. The last few
// items follow as they are.
void unbitshuffle(BitshuffleOptions options, Bytes in, std::span<uint8_t> out) {
  const size_t item_size = options.item_size;
  ByteReader reader(in);
  size_t block_items = options.block_items;
  if (options.codec != 0) {
    if (reader.big_endian(8) != out.size()) throw CorruptData("its header gives the wrong size");
    block_items = reader.big_endian(4) / item_size;
  }
  if (block_items == 0) block_items = std::max<size_t>(128, 8192 / item_size / 8 * 8);
  const size_t largest = std::min(block_items, out.size() / item_size) * item_size;
  if (block_items % 8 != 0 || largest > kMaxKernelBytes) {
    throw CorruptData("its header gives an impossible block size");
  }

  Buffer block(largest);
  while (out.size() / item_size >= 8) {
    const size_t size = std::min(block_items, out.size() / item_size / 8 * 8) * item_size;
    if (options.codec == 0) {
      std::ranges::copy(reader.take(size), block.data());
    } else {
      const auto compressed = reader.take(reader.big_endian(4));
      (options.codec == kLz4 ? decode_lz4 : decode_zstd)(compressed, {block.data(), size});
    }
    require_success(blosc2_bitunshuffle(static_cast<int32_t>(item_size), static_cast<int32_t>(size),
                                        block.data(), out.data()));
    out = out.subspan(size);
  }
  std::ranges::copy(reader.take(out.size()), out.begin());
}

}  // namespace batchmill
