#include "records/tfrecord/search.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace batchmill::tfrecord {
namespace {

// A multiple of the periods of zeros, fills and repeated numbers.
constexpr size_t kPeriod = 1680;

// Tries the offsets from `at` up to `end`, and gives one beyond them if none has a header.
size_t try_offsets(const uint8_t* data, size_t at, size_t end) {
  while (at < end) {
    const auto length = load<uint64_t>(data + at);
    if (length >> 32 != 0) {
      // A length's last four bytes are zero, so move the last that is not out of them.
      at += ceil_div(static_cast<size_t>(std::bit_width(length >> 32)), size_t{8});
    } else if (length == 0 && load<uint64_t>(data + at + 4) == 0) {
      // Among zeros only an empty record can start, and its checksum's first byte is not zero.
      at += 4;
    } else if (header_is_plausible(data + at)) {
      break;
    } else {
      ++at;
    }
  }
  return at;
}

}  // namespace

size_t find_header(Bytes bytes) {
  const uint8_t* const data = bytes.data();
  for (size_t at = 0; at + kHeader <= bytes.size(); at += kPeriod) {
    const size_t count = std::min(kPeriod, bytes.size() - kHeader + 1 - at);
    // Bytes that repeat those just searched have no header either.
    if (at > 0 && std::memcmp(data + at, data + at - kPeriod, count + kHeader - 1) == 0) continue;
    if (const size_t found = try_offsets(data, at, at + count); found < at + count) return found;
  }
  return bytes.size();
}

}  // namespace batchmill::tfrecord
