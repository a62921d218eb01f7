#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/bytes.h"

namespace batchmill {

// CRC-32C (Castagnoli) of `data`, continuing from the CRC of what came before it.
uint32_t crc32c(Bytes data, uint32_t before = 0);

// The twin that needs no special instructions.
uint32_t crc32c_portable(Bytes data, uint32_t before);

// Call it only if use_native_kernels().
uint32_t crc32c_native(Bytes data, uint32_t before);

// Call it only if use_wide_kernels(), and for at least 256 bytes.
uint32_t crc32c_wide(Bytes data, uint32_t before);

std::string_view crc32c_kernel();

inline constexpr uint32_t kCrc32cPolynomial = 0x82f63b78;  // Bit-reversed.

// What each byte value does to the register.
inline constexpr auto kCrc32cTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t state = byte;
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ ((state & 1) * kCrc32cPolynomial);
    table[byte] = state;
  }
  return table;
}();

}  // namespace batchmill
