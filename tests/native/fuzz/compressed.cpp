// GZIP and ZLIB files: the scan, its access points and its blocks, against one straight inflate.
//
// Input: options (1 byte), then either the file or a recipe for one. Mutating compressed bytes
// mostly breaks them; recipes give sound streams with blocks and members that end anywhere.

#include <zlib-ng.h>

#include "codec/inflate_stream.h"
#include "fuzz/read_back.h"
#include "records/tfrecord/frame.h"

namespace batchmill::fuzz {
namespace {

constexpr size_t kLongestStream = 4 * kBlockBytes;

int32_t window_bits(Compression compression) {
  return compression == Compression::kGzip ? MAX_WBITS + 16 : MAX_WBITS;
}

// All that can be decoded before the first fault.
Buffer inflate_straight(Bytes file, Compression compression) {
  constexpr uint32_t kPiece = 1 << 16;
  zng_stream stream{};
  zng_inflateInit2(&stream, window_bits(compression));
  stream.next_in = file.data();
  stream.avail_in = file.size();
  Buffer out;
  for (int32_t status = Z_OK; status == Z_OK && out.size() <= 2 * kLongestStream;) {
    stream.next_out = out.reserve(kPiece);
    stream.avail_out = kPiece;
    status = zng_inflate(&stream, Z_NO_FLUSH);
    out.advance(kPiece - stream.avail_out);
    if (status == Z_STREAM_END) status = zng_inflateReset2(&stream, window_bits(compression));
  }
  zng_inflateEnd(&stream);
  return out;
}

size_t take_size(Input& input) {
  const uint64_t digits = input.number();
  return digits << (input.number() % 14);
}

// Three bytes for each record: whether it is damaged and how, and its size. Gives how many are not.
uint64_t write_records(Input recipe, Buffer& out) {
  uint64_t sound = 0;
  while (!recipe.rest().empty()) {
    const uint64_t kind = recipe.number();
    const size_t size = take_size(recipe);
    const size_t start = out.size();
    if (start + size > kLongestStream) break;
    out.extend(tfrecord::kHeader);
    const std::string pattern = message("record at ", start, ';');
    uint8_t* const payload = out.reserve(size + pattern.size());
    repeat_value(as_bytes(pattern), ceil_div(size, pattern.size()), payload);
    out.advance(size);
    tfrecord::seal_frame(out, start);
    if (kind == 1 && size < 4096) {
      out.data()[start + 8] ^= 1;
    } else if (kind == 2) {
      out.data()[out.size() - 1] ^= 1;
    } else {
      ++sound;
    }
  }
  return sound;
}

// Three bytes for each piece: how it is flushed, and its size.
Buffer deflate(Bytes stream, Compression compression, Input recipe) {
  zng_stream state{};
  zng_deflateInit2(&state, 2, Z_DEFLATED, window_bits(compression), 8, Z_DEFAULT_STRATEGY);
  Buffer out;
  for (bool last = false; !last;) {
    last = recipe.rest().empty();
    const auto flush = last ? Z_FINISH : static_cast<int32_t>(recipe.number() % 6);
    const size_t size = last ? stream.size() : std::min(take_size(recipe), stream.size());
    const size_t room = size + (1 << 17);
    state.next_in = stream.data();
    state.avail_in = size;
    state.next_out = out.reserve(room);
    state.avail_out = room;
    zng_deflate(&state, flush);
    out.advance(room - state.avail_out);
    stream = stream.subspan(size);
    if (flush == Z_FINISH) zng_deflateReset(&state);
  }
  zng_deflateEnd(&state);
  return out;
}

// Decoding from the first few access points gives what follows them.
void try_points(Bytes file, Compression compression, Bytes stream) {
  InflateStream walker(file, compression);
  Buffer piece(1 << 16);
  InflateHistory window;
  for (int points = 0; points < 4;) {
    size_t count = 0;
    accepts([&] { count = walker.read({piece.data(), piece.size()}, true); });
    if (count == 0) return;
    if (!walker.at_point()) continue;
    ++points;
    const AccessPoint point = walker.point(window);
    require(point.out <= stream.size(), "a point lies in the stream");
    InflateStream resumed(file, compression, point, window.data());
    count = 0;
    accepts([&] { count = resumed.read({piece.data(), piece.size()}, false); });
    count = std::min(count, stream.size() - point.out);
    require(same(piece.bytes().first(count), stream.subspan(point.out, count)),
            "decoding resumes at a point");
  }
}

IndexPtr try_file(Bytes file, Compression compression, bool skip) {
  const Buffer stream = inflate_straight(file, compression);
  if (stream.size() > 2 * kLongestStream) return nullptr;
  try_points(file, compression, stream.bytes());
  IndexPtr index;
  if (accepts([&] { index = tfrecord::scan_compressed(file, compression, skip, Stop()); })) {
    require_reads_back(file, index, stream.bytes());
  }
  return index;
}

}  // namespace

void try_input(Input input) {
  const uint64_t options = input.number();
  const auto compression = (options & 1) != 0 ? Compression::kGzip : Compression::kZlib;
  const bool skip = (options & 2) != 0;
  if ((options & 4) == 0) {
    try_file(with_slack(input.rest()).bytes(), compression, skip);
    return;
  }
  Buffer stream(0);
  const uint64_t sound = write_records(Input(input.take(3 * input.number())), stream);
  const Buffer file = deflate(stream.bytes(), compression, Input(input.take(3 * 64)));
  const IndexPtr index = try_file(file.bytes(), compression, true);
  require(index && index->size() == sound, "every sound record is found");
}

}  // namespace batchmill::fuzz
