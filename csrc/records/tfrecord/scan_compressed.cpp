#include <algorithm>

#include "base/error.h"
#include "records/inflating_scan.h"
#include "records/tfrecord/frame.h"
#include "records/tfrecord/framing.h"
#include "records/tfrecord/search.h"

namespace batchmill::tfrecord {
namespace {

class Scanner : InflatingScan {
 public:
  Scanner(Scroll file, Compression compression, bool skip, const Stop& stop)
      : InflatingScan(std::move(file), compression, stop), skip_(skip) {}

  IndexPtr run() && {
    try {
      while (scan_frame()) ++frames_;
    } catch (CorruptData& error) {
      error.at(place());
      if (!skip_) throw;
      index().note_damage(message(error.what(), " (the rest of the file left out)"));
    }
    return std::move(index()).finish();
  }

 private:
  std::string place() const {
    return message("record ", frames_, " at offset ", frame_start(), " of the decompressed data");
  }

  bool scan_frame() {
    start_frame(position());
    std::array<uint8_t, kHeader> header{};
    if (!copy(header.data(), kHeader)) {
      if (position() == frame_start()) return false;
      throw CorruptData("the data is cut inside the record's header");
    }
    if (!header_is_valid(header.data())) skip_to_header(header);
    const Span span{position(), load<uint64_t>(header.data())};
    if (span.size > kLargestRecord) index().refuse(span);

    uint32_t crc = 0;
    std::array<uint8_t, kFooter> footer{};
    if (!consume(span.size, [&](Bytes part) { crc = skip_ ? crc32c(part, crc) : 0; }) ||
        !copy(footer.data(), kFooter)) {
      throw CorruptData(message("the data is cut inside a record of ", span.size, " bytes"));
    }
    if (skip_ && load<uint32_t>(footer.data()) != mask(crc)) {
      if (index().takes_note()) index().note_damage(message(place(), ": ", kBadPayload));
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
    if (index().takes_note()) {
      index().note_damage(
          message(place(), ": ", cause(), " (", found - frame_start(), " bytes left out)"));
    }
    start_frame(found);
  }

  bool skip_;
  uint64_t frames_ = 0;
};

}  // namespace

IndexPtr scan_compressed(Scroll file, Compression compression, bool skip, const Stop& stop) {
  return Scanner(std::move(file), compression, skip, stop).run();
}

}  // namespace batchmill::tfrecord
