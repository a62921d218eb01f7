#include <algorithm>

#include "base/error.h"
#include "records/tfrecord/frame.h"
#include "records/tfrecord/framing.h"
#include "records/tfrecord/search.h"

namespace batchmill::tfrecord {
namespace {

using Header = std::array<uint8_t, kHeader + kSlack>;

// A copy, since the scroll moves on. The header must lie inside the file.
Header header_at(Scroll& file, uint64_t offset) {
  Header header{};
  std::ranges::copy(file.at(offset, kHeader), header.begin());
  return header;
}

// Whether a scan takes the frame at `offset`. One that is too large is refused, not skipped.
bool is_sound(Scroll& file, uint64_t offset) {
  const Bytes header = file.from(offset, kHeader);
  if (header.size() < kHeader || !header_is_valid(header.data())) return false;
  const auto length = load<uint64_t>(header.data());
  return inside(offset + kHeader + kFooter, length, file.size()) &&
         (length > kLargestRecord || payload_is_valid(payload_at(file, offset, length)));
}

std::string fault_at(Scroll& file, uint64_t offset) {
  try {
    length_at(file, offset);
    return kBadPayload;
  } catch (const CorruptData& error) {
    return error.what();
  }
}

// The one length below 2^32 that has this checksum, by running the CRC backwards.
uint64_t length_with_checksum(uint32_t masked) {
  uint32_t state = ~std::rotl(masked - kMaskOffset, 15);
  for (int bit = 0; bit < 64; ++bit) {
    state = (state >> 31) != 0 ? ((state ^ kCrc32cPolynomial) << 1) | 1 : state << 1;
  }
  return ~state;
}

// Finds the way on after damage, in time that is linear in the size of the file.
class Recovery {
 public:
  Recovery(Scroll& file, const Stop& stop) : file_(file), stop_(stop) {}

  // Where to go on after the damaged frame at `offset`. Searching comes last, because a payload may
  // itself hold frames, which must not become rows.
  uint64_t next_frame(uint64_t offset) {
    if (!inside(offset, kHeader, file_.size())) return file_.size();
    const Header copy = header_at(file_, offset);
    const uint8_t* const header = copy.data();
    const auto length = load<uint64_t>(header);
    if (header_is_valid(header)) {
      if (!inside(offset + kHeader + kFooter, length, file_.size())) return file_.size();
      const uint64_t end = offset + kHeader + length + kFooter;
      if (ends_frame(end)) return end;
    } else {
      for (const uint64_t guess : {length, length_with_checksum(load<uint32_t>(header + 8))}) {
        if (holds_record(offset, guess)) return offset + kHeader + guess + kFooter;
      }
    }
    return search(offset + 1);
  }

 private:
  static constexpr uint64_t kStretch = uint64_t{1} << 20;

  // The whole record must be sound, since a payload of 8 bytes and its checksum look like a header.
  uint64_t search(uint64_t offset) {
    while (inside(offset, kHeader, file_.size())) {
      stop_.throw_if_requested();
      const Bytes stretch = file_.at(offset, kStretch);
      const size_t found = find_header(stretch);
      offset += std::min(found, stretch.size() - kHeader);
      if (found < stretch.size() && holds_record(offset, load<uint64_t>(&stretch[found])))
        return offset;
      ++offset;
    }
    return file_.size();
  }

  bool ends_frame(uint64_t end) {
    return file_.size() - end < kHeader || header_is_plausible(file_.at(end, kHeader).data());
  }

  // Whether a record of this length has its frame at `offset`. Once false leads have used up the
  // allowance, a frame after it must do for proof. The scan checks whatever it keeps.
  bool holds_record(uint64_t offset, uint64_t length) {
    if (!inside(offset + kHeader + kFooter, length, file_.size())) return false;
    if (length > allowance_) return ends_frame(offset + kHeader + length + kFooter);
    if (payload_is_valid(payload_at(file_, offset, length))) return true;
    allowance_ -= length;
    return false;
  }

  Scroll& file_;
  const Stop& stop_;
  uint64_t allowance_ = (4 * file_.size()) + (uint64_t{1} << 30);  // Bytes to check in vain.
};

}  // namespace

IndexPtr scan_plain(Scroll file, bool skip, const Stop& stop) {
  constexpr uint64_t kFetchAhead = 4096;
  IndexBuilder index;
  Recovery recovery(file, stop);
  uint64_t frames = 0;
  for (uint64_t offset = 0; offset < file.size(); ++frames) {
    stop.throw_if_requested();
    const auto place = [&] { return message("record ", frames, " at offset ", offset); };
    if (skip && !is_sound(file, offset)) {
      const uint64_t next = recovery.next_frame(offset);
      if (index.takes_note()) {
        index.note_damage(message(place(), ": ", fault_at(file, offset), " (", next - offset,
                                  " bytes left out)"));
      }
      offset = next;
      continue;
    }
    try {
      const uint64_t length = length_at(file, offset);
      index.add({offset + kHeader, length});
      // Each header says where the next is, so the processor cannot run ahead by itself.
      if (length < 1024) prefetch(file.from(offset, 1).data() + kFetchAhead, length);
      offset += kHeader + length + kFooter;
    } catch (CorruptData& error) {
      error.at(place());
      throw;
    }
  }
  return std::move(index).finish();
}

}  // namespace batchmill::tfrecord
