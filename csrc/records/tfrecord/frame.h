#pragma once

#include <bit>
#include <cstdint>

#include "base/scroll.h"
#include "codec/crc32c.h"
#include "memory/buffer.h"

// A frame is: u64 length, u32 checksum of those 8 bytes, the payload, u32 checksum of the payload.
namespace batchmill::tfrecord {

inline constexpr size_t kHeader = 12;
inline constexpr size_t kFooter = 4;
inline constexpr uint32_t kMaskOffset = 0xa282ead8;

inline uint32_t mask(uint32_t crc) { return std::rotr(crc, 15) + kMaskOffset; }

inline bool header_is_valid(const uint8_t* header) {
  return load<uint32_t>(header + 8) == mask(crc32c({header, 8}));
}

// The footer follows the payload in memory.
inline bool payload_is_valid(Bytes payload) {
  return load<uint32_t>(payload.data() + payload.size()) == mask(crc32c(payload));
}

inline void write_header(uint8_t* header, uint64_t length) {
  store(header, length);
  store(header + 8, mask(crc32c({header, 8})));
}

// Frames what follows the first `start + kHeader` bytes of `out`.
inline void seal_frame(Buffer& out, size_t start) {
  const Bytes payload = out.bytes().subspan(start + kHeader);
  write_header(out.data() + start, payload.size());
  out.push(mask(crc32c(payload)));
}

// The length of the payload of the frame at `offset`. Throws CorruptData if the header is damaged
// or the frame is cut.
uint64_t length_at(Scroll& file, uint64_t offset);

// That payload, unchecked, with its footer after it.
inline Bytes payload_at(Scroll& file, uint64_t offset, uint64_t length) {
  return file.from(offset + kHeader, length + kFooter).first(length);
}

// A checked copy of that payload, made in one pass over it.
Buffer copy_payload(Scroll file, uint64_t offset);

inline constexpr const char* kBadHeader = "the checksum of the record's length does not match";
inline constexpr const char* kBadPayload = "the checksum of the record's data does not match";

}  // namespace batchmill::tfrecord
