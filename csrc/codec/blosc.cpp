#include "codec/blosc.h"

#include <blosc2.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "codec/byte_reader.h"
#include "memory/buffer.h"

namespace batchmill {
namespace {

constexpr uint64_t kMaxBytes = std::numeric_limits<int32_t>::max();
constexpr uint32_t kSnappy = 3;

// Positions in the header of a frame.
constexpr size_t kHeaderSizeAt = 11;
constexpr size_t kDecodedSizeAt = 30;
constexpr size_t kStoredSizeAt = 39;
constexpr size_t kLayerCountAt = 92;

// Done when the library loads, so that no thread and no fork can meet it half done.
[[maybe_unused]] const bool kInitialized = (blosc2_init(), true);

bool has_blosc2_header(Bytes chunk) {
  const auto flags = ByteReader(chunk).skip(BLOSC2_CHUNK_FLAGS).little_endian(1);
  return (flags & BLOSC_DOSHUFFLE) != 0 && (flags & BLOSC_DOBITSHUFFLE) != 0;
}

// Whether its header alone stands for all of the chunk's values.
bool is_header_only(Bytes chunk) {
  if (!has_blosc2_header(chunk)) return false;
  const auto flags = ByteReader(chunk).skip(BLOSC2_CHUNK_BLOSC2_FLAGS).little_endian(1);
  const auto special = (flags >> 4) & BLOSC2_SPECIAL_MASK;
  return special != BLOSC2_NO_SPECIAL && special != BLOSC2_SPECIAL_VALUE;
}

void refuse_plugins(Bytes chunk) {
  const auto flags = ByteReader(chunk).skip(BLOSC2_CHUNK_FLAGS).little_endian(1);
  bool built_in = flags >> 5 <= BLOSC_ZSTD_FORMAT;
  if (has_blosc2_header(chunk)) {
    ByteReader filters(chunk);
    filters.skip(BLOSC2_CHUNK_FILTER_CODES);
    for (int i = 0; i < BLOSC2_MAX_FILTERS; ++i) {
      built_in = built_in && filters.little_endian(1) < BLOSC_LAST_FILTER;
    }
  }
  if (!built_in) {
    throw Unsupported("it needs a Blosc plug-in; write the dataset again with another codec");
  }
}

struct Axis {
  uint64_t size;
  uint64_t tile;
  uint64_t tiles;  // with padding
};

// The axes in the frame's array metadata; none if it holds flat bytes.
std::vector<Axis> read_axes(Bytes frame) {
  ByteReader layers(frame);
  for (uint64_t left = layers.skip(kLayerCountAt).big_endian(2); left > 0; --left) {
    const std::string_view name = as_text(layers.take(layers.big_endian(1) & 31));
    const uint64_t offset = layers.skip(1).big_endian(4);
    if (name != "b2nd" && name != "caterva") continue;

    // MessagePack: [version, rank, [shape], [chunk shape], [tile shape], ...], in fixed widths.
    ByteReader layer(frame);
    std::vector<Axis> axes(layer.skip(offset + 7).big_endian(1));
    layer.skip(1);
    for (Axis& axis : axes) axis.size = layer.skip(1).big_endian(8);
    layer.skip(1);
    for (Axis& axis : axes) axis.tiles = layer.skip(1).big_endian(4);
    layer.skip(1);
    for (Axis& axis : axes) {
      axis.tile = layer.skip(1).big_endian(4);
      if (axis.size == 0 || axis.tile == 0 || axis.tiles < axis.size) {
        throw CorruptData("its Blosc frame has an impossible shape");
      }
      axis.tiles = (axis.tiles + axis.tile - 1) / axis.tile;
    }
    return axes;
  }
  return {};
}

// The size of an item, once the shape is known to account for both sizes.
size_t checked_item_size(std::span<const Axis> axes, uint64_t plain_size, uint64_t tiled_size) {
  for (const Axis& axis : axes) {
    const uint64_t padded = axis.tile * axis.tiles;
    if (plain_size % axis.size != 0 || tiled_size % padded != 0) break;
    plain_size /= axis.size;
    tiled_size /= padded;
    if (&axis == &axes.back() && plain_size == tiled_size) return plain_size;
  }
  throw CorruptData("its Blosc frame has the wrong shape");
}

// Tiles are stored whole and in C order, as are the items in each.
void untile(std::span<const Axis> axes, size_t item_size, const uint8_t* tiled,
            std::span<uint8_t> out) {
  size_t tile_bytes = item_size;
  for (const Axis& axis : axes) tile_bytes *= axis.tile;
  const Axis& last = axes.back();
  const size_t line_bytes = last.size * item_size;
  const size_t run_bytes = last.tile * item_size;
  for (size_t line = 0; line * line_bytes < out.size(); ++line) {
    size_t offset = 0;
    size_t rest = line;
    size_t between_tiles = tile_bytes * last.tiles;
    size_t inside_tile = run_bytes;
    for (size_t i = axes.size() - 1; i-- > 0;) {
      const size_t index = rest % axes[i].size;
      offset += index / axes[i].tile * between_tiles + index % axes[i].tile * inside_tile;
      rest /= axes[i].size;
      between_tiles *= axes[i].tiles;
      inside_tile *= axes[i].tile;
    }
    for (size_t done = 0; done < line_bytes; done += run_bytes, offset += tile_bytes) {
      std::memcpy(&out[line * line_bytes + done], tiled + offset,
                  std::min(run_bytes, line_bytes - done));
    }
  }
}

// A chunk of zeros takes no room: a flag in the frame's index, which comes next, stands for it.
void decode_absent_chunk(Bytes index, std::span<uint8_t> out) {
  std::array<uint8_t, 8> entry{};
  decode_blosc_chunk(index, entry);
  if (entry.back() != (0x80 | BLOSC2_SPECIAL_ZERO)) {
    throw CorruptData("its Blosc frame holds no data");
  }
  std::ranges::fill(out, 0);
}

}  // namespace

bool blosc_has(uint32_t filter, uint32_t codec) {
  return filter < BLOSC_LAST_FILTER && codec < BLOSC_LAST_CODEC && codec != kSnappy;
}

void decode_blosc_chunk(Bytes in, std::span<uint8_t> out) {
  refuse_plugins(in);
  const uint64_t size = ByteReader(in).skip(BLOSC2_CHUNK_NBYTES).little_endian(4);
  const auto chunk = ByteReader(in).take(ByteReader(in).skip(BLOSC2_CHUNK_CBYTES).little_endian(4));
  if (size != out.size() || size > kMaxBytes || chunk.size() > kMaxBytes) {
    throw CorruptData("its Blosc header gives the wrong size");
  }
  const std::unique_ptr<blosc2_context, decltype(&blosc2_free_ctx)> context(
      blosc2_create_dctx(BLOSC2_DPARAMS_DEFAULTS), blosc2_free_ctx);
  if (!context) throw std::bad_alloc();
  if (is_header_only(chunk)) {
    if (chunk.size() > BLOSC_EXTENDED_HEADER_LENGTH) throw CorruptData("its Blosc data is damaged");
    std::ranges::fill(out, 0);  // One that is marked uninitialized leaves `out` as it finds it.
  }
  const int result =
      blosc2_decompress_ctx(context.get(), chunk.data(), static_cast<int32_t>(chunk.size()),
                            out.data(), static_cast<int32_t>(size));
  if (result < 0 || static_cast<uint64_t>(result) != size) {
    throw CorruptData("its Blosc data is damaged");
  }
}

void decode_blosc_frame(Bytes in, std::span<uint8_t> out) {
  if (as_text(ByteReader(in).skip(2).take(7)) != "b2frame") {
    throw CorruptData("it is not a Blosc frame");
  }
  const auto chunk = ByteReader(in).skip(ByteReader(in).skip(kHeaderSizeAt).big_endian(4)).rest();
  if (ByteReader(in).skip(kStoredSizeAt).big_endian(8) == 0) return decode_absent_chunk(chunk, out);
  const std::vector<Axis> axes = read_axes(in);
  if (axes.empty()) return decode_blosc_chunk(chunk, out);

  // Padding at most doubles each axis, unless the writer chose tiles larger than the array.
  constexpr uint64_t kMaxPadding = 256;
  constexpr uint64_t kSmall = 1 << 26;
  const uint64_t tiled_size = ByteReader(in).skip(kDecodedSizeAt).big_endian(8);
  if (tiled_size > std::min(kMaxBytes, std::max(kSmall, out.size() * kMaxPadding))) {
    throw CorruptData("its Blosc frame gives the wrong size");
  }
  const size_t item_size = checked_item_size(axes, out.size(), tiled_size);
  Buffer tiled(tiled_size);
  decode_blosc_chunk(chunk, {tiled.data(), tiled_size});
  untile(axes, item_size, tiled.data(), out);
}

}  // namespace batchmill
