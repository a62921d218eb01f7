#include "codec/inflate_stream.h"

#include <zlib-ng.h>

#include <algorithm>
#include <new>

#include "base/error.h"

namespace batchmill {
namespace {

constexpr size_t kLongestCall = size_t{1} << 30;  // The stream's counts are 32 bits wide.

// What inflate says in data_type. The low bits count those of the last byte that it has not used.
constexpr int kPlace = 128 | 64;
constexpr int kBetweenBlocks = 128;
constexpr int kAfterLastBlock = 128 | 64;

int32_t window_bits(Compression compression) {
  return compression == Compression::kGzip ? MAX_WBITS + 16 : MAX_WBITS;
}

}  // namespace

struct InflateStream::Stream : zng_stream {};

InflateStream::InflateStream(Scroll file, Compression compression, const AccessPoint& from,
                             const uint8_t* window)
    : DecodingStream(std::move(file), from),
      compression_(compression),
      stream_(std::make_unique<Stream>()),

      raw_(from.bits != AccessPoint::kMemberStart) {
  if ((raw_ && (from.bits > 7 || from.in == 0)) || from.window_size > sizeof(InflateHistory)) {
    throw CorruptData("the index does not match the file");
  }
  const uint8_t shared_byte = raw_ ? file_.at(from.in - 1, 1)[0] : 0;
  if (zng_inflateInit2(stream_.get(), raw_ ? -MAX_WBITS : window_bits(compression)) != Z_OK) {
    throw std::bad_alloc();
  }
  if (!raw_) return;
  const auto bits = static_cast<int32_t>(from.bits);
  zng_inflatePrime(stream_.get(), bits, shared_byte >> (8 - bits));
  if (from.window_size > 0) zng_inflateSetDictionary(stream_.get(), window, from.window_size);
}

InflateStream::~InflateStream() { zng_inflateEnd(stream_.get()); }

size_t InflateStream::read(std::span<uint8_t> out, bool by_block) {
  size_t produced = 0;
  while (produced == 0 && !ended_) {
    if (!failure_.empty()) throw CorruptData(failure_);
    produced = inflate(out, by_block ? Z_BLOCK : Z_NO_FLUSH);
  }
  // Going on through the trailer gives a point even if each member is one block, as in bgzip.
  if (by_block && (stream_->data_type & kPlace) == kAfterLastBlock && failure_.empty()) {
    inflate(out.first(0), Z_BLOCK);
  }
  return produced;
}

size_t InflateStream::inflate(std::span<uint8_t> out, int32_t flush) {
  stream_->next_out = out.data();
  stream_->avail_out = static_cast<uint32_t>(std::min(out.size(), kLongestCall));
  // Where the input is cut must not decide where this stops, or blocks would depend on storage.
  int32_t status = Z_OK;
  for (bool starved = true; starved;) {
    const Bytes in = file_.from(consumed_, 1);
    stream_->next_in = in.data();
    stream_->avail_in = static_cast<uint32_t>(std::min(in.size(), kLongestCall));
    status = zng_inflate(stream_.get(), flush);
    consumed_ += static_cast<uint64_t>(stream_->next_in - in.data());
    const bool done =
        flush == Z_BLOCK ? (stream_->data_type & kBetweenBlocks) != 0 : stream_->avail_out == 0;
    starved = status == Z_OK && stream_->avail_in == 0 && consumed_ < file_.size() && !done;
  }
  const auto produced = static_cast<size_t>(stream_->next_out - out.data());
  decoded_ += produced;

  at_member_start_ = status == Z_STREAM_END;
  if (status == Z_STREAM_END) {
    next_member();
  } else if (status == Z_MEM_ERROR) {
    throw std::bad_alloc();
  } else if (status == Z_BUF_ERROR && consumed_ == file_.size()) {
    note_cut();
  } else if (status != Z_OK && status != Z_BUF_ERROR) {
    failure_ = message("the compressed stream is damaged before byte ", consumed_, " of the file (",
                       stream_->msg != nullptr ? stream_->msg : "bad header", ")");
  }
  return produced;
}

void InflateStream::next_member() {
  const uint64_t trailer = compression_ == Compression::kGzip ? 8 : 4;
  if (raw_) consumed_ = std::min<uint64_t>(consumed_ + trailer, file_.size());
  raw_ = false;
  ended_ = consumed_ == file_.size();
  if (file_.size() - consumed_ >= 2 && sniff_compression(file_.at(consumed_, 2)) != compression_) {
    failure_ = message("the compressed stream ends at byte ", consumed_, " of the file, and ",
                       file_.size() - consumed_, " bytes of something else follow it");
  }
  zng_inflateReset2(stream_.get(), window_bits(compression_));
  stream_->data_type = 0;
}

bool InflateStream::at_point() const {
  const bool between_blocks =
      (stream_->data_type & kPlace) == kBetweenBlocks && (stream_->data_type & 63) < 8;
  return failure_.empty() && (at_member_start_ || between_blocks);
}

AccessPoint InflateStream::point(InflateHistory& window) {
  if (at_member_start_) return {consumed_, decoded_};
  AccessPoint point{consumed_, decoded_, static_cast<uint32_t>(stream_->data_type & 7), 0};
  zng_inflateGetDictionary(stream_.get(), window.data(), &point.window_size);
  return point;
}

}  // namespace batchmill
