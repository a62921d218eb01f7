#pragma once

#include <algorithm>
#include <memory>

#include "base/stop.h"
#include "records/index.h"

namespace batchmill {

// Reads a compressed file once, in constant memory, and cuts the records that a framing finds in it
// into blocks. Positions are those of the decoded stream. Used by one thread.
class InflatingScan {
 public:
  InflatingScan(Scroll file, Compression compression, const Stop& stop)
      : stream_(open_stream(std::move(file), compression)),
        is_zstd_(compression == Compression::kZstd),
        stop_(stop),
        index_(compression) {}

  uint64_t position() const { return stream_->decoded() - unread_.size(); }
  // The bytes that can be had without decoding more.
  uint64_t ready() const { return unread_.size(); }
  bool is_cut() const { return stream_->is_cut(); }
  bool at_end() { return unread_.empty() && !refill(); }

  // Hands the next `size` bytes to `take`, and gives false if the file ends first.
  template <typename Take>
  bool consume(uint64_t size, const Take& take) {
    while (size > 0) {
      if (at_end()) return false;
      const Bytes part = unread_.first(std::min<uint64_t>(size, unread_.size()));
      unread_ = unread_.subspan(part.size());
      size -= part.size();
      take(part);
    }
    return true;
  }

  bool copy(uint8_t* to, uint64_t size) {
    return consume(size, [&](Bytes part) { to = std::copy(part.begin(), part.end(), to); });
  }

  // Says where the frame of the next record starts: not before that of an earlier one.
  void start_frame(uint64_t offset) { frame_start_ = offset; }
  uint64_t frame_start() const { return frame_start_; }
  void add(Span span);

  IndexBuilder& index() { return index_; }

 protected:
  Buffer piece_{size_t{256} << 10};
  Bytes unread_;  // The end of the piece.

 private:
  struct Mark {
    AccessPoint point;
    InflateHistory window{};
  };

  bool refill();

  std::unique_ptr<DecodingStream> stream_;
  bool is_zstd_;
  const Stop& stop_;
  IndexBuilder index_;
  uint64_t frame_start_ = 0;
  AccessPoint block_start_;
  AccessPoint inside_;  // The latest place before a piece that is inside a zstd frame.
  std::unique_ptr<Mark> newest_ = std::make_unique<Mark>();
  std::unique_ptr<Mark> earlier_ = std::make_unique<Mark>();
};

}  // namespace batchmill
