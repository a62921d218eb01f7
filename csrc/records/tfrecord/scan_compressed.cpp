#include <algorithm>
#include <memory>

#include "base/error.h"
#include "order/layout.h"
#include "records/tfrecord/frame.h"
#include "records/tfrecord/framing.h"
#include "records/tfrecord/search.h"

namespace batchmill::tfrecord {
namespace {

// Reads a compressed file once, in constant memory, and cuts it into blocks on the way.
class Scanner {
 public:
  Scanner(Scroll file, Compression compression, bool skip, const Stop& stop)
      : stream_(std::move(file), compression), skip_(skip), stop_(stop), index_(compression) {}

  IndexPtr run() && {
    try {
      while (scan_frame()) ++frames_;
    } catch (CorruptData& error) {
      error.at(place());
      if (!skip_) throw;
      index_.note_damage(message(error.what(), " (the rest of the file left out)"));
    }
    return std::move(index_).finish();
  }

 private:
  struct Mark {
    AccessPoint point;
    InflateHistory window{};
  };

  std::string place() const {
    return message("record ", frames_, " at offset ", frame_start_, " of the decompressed data");
  }
  uint64_t position() const { return stream_.decoded() - unread_.size(); }

  // Gives false at the end of the file.
  bool refill() {
    stop_.throw_if_requested();
    if (stream_.at_point() && stream_.decoded() >= block_start_ + kBlockBytes) {
      // A frame in progress may still need the mark that comes before it.
      if (newest_->point.out <= frame_start_) std::swap(newest_, earlier_);
      newest_->point = stream_.point(newest_->window);
    }
    unread_ = piece_.bytes().first(stream_.read({piece_.data(), piece_.size()}, true));
    return !unread_.empty();
  }

  // Hands the next `size` bytes to `take`, and gives false if the file ends first.
  template <typename Take>
  bool consume(uint64_t size, const Take& take) {
    while (size > 0) {
      if (unread_.empty() && !refill()) return false;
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

  bool scan_frame() {
    frame_start_ = position();
    std::array<uint8_t, kHeader> header{};
    if (!copy(header.data(), kHeader)) {
      if (position() == frame_start_) return false;
      throw CorruptData("the data is cut inside the record's header");
    }
    if (!header_is_valid(header.data())) skip_to_header(header);
    const Span span{position(), load<uint64_t>(header.data())};
    if (span.size > kLargestRecord) index_.refuse(span);

    uint32_t crc = 0;
    std::array<uint8_t, kFooter> footer{};
    if (!consume(span.size, [&](Bytes part) { crc = skip_ ? crc32c(part, crc) : 0; }) ||
        !copy(footer.data(), kFooter)) {
      throw CorruptData(message("the data is cut inside a record of ", span.size, " bytes"));
    }
    if (skip_ && load<uint32_t>(footer.data()) != mask(crc)) {
      if (index_.takes_note()) index_.note_damage(message(place(), ": ", kBadPayload));
    } else {
      add(span);
    }
    return true;
  }

  void skip_to_header(std::array<uint8_t, kHeader>& header) {
    const auto cause = [&] {
      return message(kBadHeader, frames_ > 0 ? "" : ". Is this TFRecord data?");
    };
    if (!skip_) throw CorruptData(cause());
    while (!header_is_plausible(header.data())) {
      // A header that spans two pieces is moved a byte at a time.
      if (!unread_.empty() && unread_.data() >= piece_.data() + kHeader) {
        const Bytes rest(unread_.data() - kHeader, unread_.size() + kHeader);
        unread_ = rest.subspan(std::min(find_header(rest), rest.size() - kHeader));
        copy(header.data(), kHeader);
      } else {
        std::rotate(header.begin(), header.begin() + 1, header.end());
        if (!copy(&header.back(), 1)) throw CorruptData(cause());
      }
    }
    const uint64_t found = position() - kHeader;
    if (index_.takes_note()) {
      index_.note_damage(
          message(place(), ": ", cause(), " (", found - frame_start_, " bytes left out)"));
    }
    frame_start_ = found;
  }

  // A block starts at the last mark before its first frame.
  void add(Span span) {
    const Mark& mark = newest_->point.out <= frame_start_ ? *newest_ : *earlier_;
    if (index_.size() == 0 || mark.point.out >= block_start_ + kBlockBytes) {
      index_.start_block(mark.point, mark.window);
      block_start_ = mark.point.out;
    }
    index_.add(span);
  }

  InflateStream stream_;
  bool skip_;
  const Stop& stop_;
  IndexBuilder index_;
  Buffer piece_{size_t{256} << 10};
  Bytes unread_;
  uint64_t frames_ = 0;
  uint64_t frame_start_ = 0;
  uint64_t block_start_ = 0;
  std::unique_ptr<Mark> newest_ = std::make_unique<Mark>();
  std::unique_ptr<Mark> earlier_ = std::make_unique<Mark>();
};

}  // namespace

IndexPtr scan_compressed(Scroll file, Compression compression, bool skip, const Stop& stop) {
  return Scanner(std::move(file), compression, skip, stop).run();
}

}  // namespace batchmill::tfrecord
