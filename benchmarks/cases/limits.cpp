// The least that any reader must do with stored bytes: copy them into a batch and, for TFRecord,
// check their CRC32C. It shares no code with batchmill, and is compiled for this machine's CPU.
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <nmmintrin.h>
#else
#include <arm_acle.h>
#endif

namespace {

struct Span {
  const uint8_t* data;
  size_t size;
};

constexpr size_t kSpansAhead = 12;
constexpr size_t kBytesAhead = 512;
constexpr size_t kLine = 64;
constexpr size_t kLanes = 3;  // The CRC instruction takes three cycles, and one starts in each.
constexpr size_t kStripe = 1024;

#if defined(__x86_64__)
uint64_t crc_word(uint64_t crc, uint64_t word) { return _mm_crc32_u64(crc, word); }
uint64_t crc_byte(uint64_t crc, uint8_t byte) { return _mm_crc32_u8(crc, byte); }
#else
uint64_t crc_word(uint64_t crc, uint64_t word) { return __crc32cd(crc, word); }
uint64_t crc_byte(uint64_t crc, uint8_t byte) { return __crc32cb(crc, byte); }
#endif

template <typename T>
T load(const uint8_t* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// Inlined by force: GCC sees no effect in a function that only prefetches, and drops the call.
[[gnu::always_inline]] inline void prefetch(const Span* spans, size_t index, size_t count) {
  if (index >= count) return;
  const Span span = spans[index];
  const size_t size = std::min(span.size, kBytesAhead);
  for (size_t at = 0; at < size; at += kLine) __builtin_prefetch(span.data + at);
  __builtin_prefetch(span.data + size + 3);
}

// A record on its way into the batch.
struct Lane {
  const uint8_t* from;
  uint8_t* to;
  size_t left;
  uint64_t crc = 0xffffffff;

  void advance(size_t bytes) {
    std::memcpy(to, from, bytes);
    from += bytes;
    to += bytes;
    left -= bytes;
  }

  // Whether the record matches the masked CRC that follows it.
  bool finish() {
    size_t at = 0;
    for (; at + 8 <= left; at += 8) crc = crc_word(crc, load<uint64_t>(from + at));
    for (; at < left; ++at) crc = crc_byte(crc, from[at]);
    advance(left);
    const auto sum = static_cast<uint32_t>(~crc);
    return (sum >> 15 | sum << 17) + 0xa282ead8U == load<uint32_t>(from);
  }
};

// Long records, three at a time. A stripe is copied while its CRC has it in the nearest cache.
size_t check_long(const Span* spans, size_t count, uint8_t* out) {
  size_t next = 0;
  size_t good = 0;
  const auto start = [&] {
    const Span span = spans[next++];
    out += span.size;
    return Lane{span.data, out - span.size, span.size};
  };
  std::array<Lane, kLanes> lanes{start(), start(), start()};
  while (true) {
    auto& [a, b, c] = lanes;
    while (std::min({a.left, b.left, c.left}) >= kStripe) {
      std::array<uint64_t, kLanes> crcs{a.crc, b.crc, c.crc};
      for (size_t line = 0; line < kStripe; line += kLine) {
        for (size_t i = 0; i < kLanes; ++i) __builtin_prefetch(lanes[i].from + line + kStripe);
        for (size_t at = line; at < line + kLine; at += 8) {
          for (size_t i = 0; i < kLanes; ++i) {
            crcs[i] = crc_word(crcs[i], load<uint64_t>(lanes[i].from + at));
          }
        }
      }
      for (size_t i = 0; i < kLanes; ++i) {
        lanes[i].crc = crcs[i];
        lanes[i].advance(kStripe);
      }
    }
    if (next == count) break;
    Lane& shortest = *std::ranges::min_element(lanes, {}, &Lane::left);
    good += shortest.finish();
    shortest = start();
  }
  for (Lane& lane : lanes) good += lane.finish();
  return good;
}

// Short records, one after another: the CPU overlaps the CRCs of neighbours by itself.
size_t check_short(const Span* spans, size_t count, size_t available, uint8_t* out) {
  size_t good = 0;
  for (size_t i = 0; i < count; ++i) {
    prefetch(spans, i + kSpansAhead, available);
    good += Lane{spans[i].data, out, spans[i].size}.finish();
    out += spans[i].size;
  }
  return good;
}

}  // namespace

// Both functions fill `out` again for each `batch` spans, and return how many spans were right.
extern "C" size_t check_and_copy(const Span* spans, size_t count, size_t batch, uint8_t* out) {
  size_t good = 0;
  for (size_t first = 0; first < count; first += batch) {
    const size_t size = std::min(batch, count - first);
    good += size >= kLanes && spans[first + 1].size > 4 * kStripe
                ? check_long(spans + first, size, out)
                : check_short(spans + first, size, count - first, out);
  }
  return good;
}

extern "C" size_t copy(const Span* spans, size_t count, size_t batch, uint8_t* out) {
  for (size_t first = 0; first < count; first += batch) {
    uint8_t* to = out;
    for (size_t i = first; i < std::min(first + batch, count); ++i) {
      prefetch(spans, i + kSpansAhead, count);
      std::memcpy(to, spans[i].data, spans[i].size);
      to += spans[i].size;
    }
  }
  return count;
}
