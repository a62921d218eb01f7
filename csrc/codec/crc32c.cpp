#include "codec/crc32c.h"

#include "base/cpu.h"

namespace batchmill {
namespace {

// kSlices[k][b] is the effect of byte b when k more bytes follow it.
constexpr auto kSlices = [] {
  std::array<std::array<uint32_t, 256>, 8> slices{kCrc32cTable};
  for (size_t k = 1; k < 8; ++k) {
    for (size_t byte = 0; byte < 256; ++byte) {
      const uint32_t state = slices[k - 1][byte];
      slices[k][byte] = (state >> 8) ^ kCrc32cTable[state & 0xff];
    }
  }
  return slices;
}();

const bool kNative = use_native_kernels();
[[maybe_unused]] const bool kWide = use_wide_kernels();

}  // namespace

uint32_t crc32c_portable(Bytes data, uint32_t before) {
  uint32_t state = ~before;
  for (; data.size() >= 8; data = data.subspan(8)) {
    const uint64_t word = load<uint64_t>(data.data()) ^ state;
    state = 0;
    for (size_t k = 0; k < 8; ++k) state ^= kSlices[7 - k][(word >> (8 * k)) & 0xff];
  }
  for (const uint8_t byte : data) state = (state >> 8) ^ kCrc32cTable[(state ^ byte) & 0xff];
  return ~state;
}

#if !defined(__x86_64__) && !defined(__aarch64__)
uint32_t crc32c_native(Bytes data, uint32_t before) { return crc32c_portable(data, before); }
#endif

uint32_t crc32c(Bytes data, uint32_t before) {
#ifdef __x86_64__
  if (data.size() >= 1024 && kWide) return crc32c_wide(data, before);
#endif
  return kNative ? crc32c_native(data, before) : crc32c_portable(data, before);
}

std::string_view crc32c_kernel() { return kNative ? "hardware" : "portable"; }

}  // namespace batchmill
