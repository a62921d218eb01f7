#include "records/tfrecord/frame.h"

#include <algorithm>

#include "base/error.h"

namespace batchmill::tfrecord {

uint64_t length_at(Scroll& file, uint64_t offset) {
  if (!inside(offset, kHeader, file.size())) {
    throw CorruptData("the file is cut inside the record's header");
  }
  const uint8_t* const header = file.from(offset, kHeader).data();
  const auto length = load<uint64_t>(header);
  if (!header_is_valid(header)) throw CorruptData(kBadHeader);
  const uint64_t left = file.size() - offset - kHeader;
  if (!inside(kFooter, length, left)) {
    throw CorruptData(message("the file is cut: the record has ", length,
                              " bytes and a checksum, but only ", left, " bytes follow"));
  }
  return length;
}

Buffer copy_payload(Scroll file, uint64_t offset) {
  constexpr size_t kPiece = 24 << 10;
  const Bytes payload = payload_at(file, offset, length_at(file, offset));
  Buffer copy(payload.size());
  uint32_t crc = 0;
  for (size_t at = 0; at < payload.size(); at += kPiece) {
    const size_t size = std::min(kPiece, payload.size() - at);
    std::memcpy(copy.data() + at, payload.data() + at, size);
    crc = crc32c(copy.bytes().subspan(at, size), crc);
  }
  if (load<uint32_t>(payload.data() + payload.size()) != mask(crc)) throw CorruptData(kBadPayload);
  return copy;
}

}  // namespace batchmill::tfrecord
