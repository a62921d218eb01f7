#include <algorithm>

#include "base/error.h"
#include "records/tfrecord/frame.h"
#include "records/tfrecord/framing.h"

namespace batchmill::tfrecord {
namespace {

// Whether a record of this length, with a right checksum, has its frame at `offset`.
bool holds_record(Bytes file, uint64_t offset, uint64_t length) {
  return inside(offset + kHeader + kFooter, length, file.size()) &&
         payload_is_valid(file.subspan(offset + kHeader, length));
}

bool starts_frame(Bytes file, uint64_t offset) {
  return inside(offset, kHeader, file.size()) &&
         load<uint64_t>(file.data() + offset) <= kLargestRecord &&
         header_is_valid(file.data() + offset);
}

// The one length below 2^32 that has this checksum, by running the CRC backwards.
uint64_t length_with_checksum(uint32_t masked) {
  uint32_t state = ~std::rotl(masked - kMaskOffset, 15);
  for (int bit = 0; bit < 64; ++bit) {
    state = (state >> 31) != 0 ? ((state ^ kCrc32cPolynomial) << 1) | 1 : state << 1;
  }
  return ~state;
}

// Where to go on after the damaged frame at `offset`. Searching comes last, because a payload may
// itself hold frames, which must not become rows.
uint64_t next_frame(Bytes file, uint64_t offset, const Stop& stop) {
  if (!inside(offset, kHeader, file.size())) return file.size();
  const uint8_t* const header = file.data() + offset;
  const auto length = load<uint64_t>(header);
  if (header_is_valid(header)) {
    if (!inside(offset + kHeader + kFooter, length, file.size())) return file.size();
    const uint64_t end = offset + kHeader + length + kFooter;
    if (file.size() - end < kHeader || starts_frame(file, end)) return end;
  } else {
    for (const uint64_t guess : {length, length_with_checksum(load<uint32_t>(header + 8))}) {
      if (holds_record(file, offset, guess)) return offset + kHeader + guess + kFooter;
    }
  }
  // The whole record must be sound, since a payload of 8 bytes and its checksum look like a header.
  for (++offset; offset < file.size(); ++offset) {
    stop.throw_if_requested();
    if (starts_frame(file, offset) && holds_record(file, offset, load<uint64_t>(&file[offset]))) {
      break;
    }
  }
  return offset;
}

}  // namespace

IndexPtr scan_plain(Bytes file, bool skip, const Stop& stop) {
  constexpr uint64_t kEstimateAfter = 4096;
  constexpr uint64_t kFetchAhead = 4096;
  IndexBuilder index;
  uint64_t frames = 0;
  for (uint64_t offset = 0; offset < file.size(); ++frames) {
    stop.throw_if_requested();
    if (frames == kEstimateAfter)
      index.reserve(std::min(file.size() / offset, 4 * frames) * frames);
    try {
      const Bytes payload = payload_at(file, offset);
      if (skip && payload.size() <= kLargestRecord && !payload_is_valid(payload)) {
        throw CorruptData(kBadPayload);
      }
      index.add({offset + kHeader, payload.size()});
      offset += kHeader + payload.size() + kFooter;
      // Each header says where the next is, so the processor cannot run ahead by itself.
      if (payload.size() < 1024 && inside(offset, 2 * kFetchAhead, file.size())) {
        prefetch(payload.data() + kFetchAhead, payload.size());
      }
    } catch (CorruptData& error) {
      error.at(message("record ", frames, " at offset ", offset));
      if (!skip) throw;
      const uint64_t next = next_frame(file, offset, stop);
      index.note_damage(message(error.what(), " (", next - offset, " bytes left out)"));
      offset = next;
    }
  }
  return std::move(index).finish();
}

}  // namespace batchmill::tfrecord
