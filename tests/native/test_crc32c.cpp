#include <doctest/doctest.h>

#include <numeric>
#include <random>
#include <vector>

#include "base/cpu.h"
#include "codec/crc32c.h"

namespace batchmill {
namespace {

uint32_t bit_by_bit(uint32_t before, uint8_t byte) {
  uint32_t state = ~before ^ byte;
  for (int bit = 0; bit < 8; ++bit) state = (state >> 1) ^ ((state & 1) * 0x82f63b78);
  return ~state;
}

std::vector<uint8_t> noise(size_t size) {
  std::mt19937 random(size);
  std::vector<uint8_t> bytes(size);
  for (uint8_t& byte : bytes) byte = random();
  return bytes;
}

// Compares both kernels with the definition on the prefixes of `data`, `step` bytes apart.
void check_prefixes(Bytes data, uint32_t before, size_t step) {
  uint32_t expected = before;
  for (size_t size = 0; size < data.size(); expected = bit_by_bit(expected, data[size++])) {
    if (size % step != 0) continue;
    CAPTURE(size);
    REQUIRE(crc32c(data.first(size), before) == expected);
    if (size < 300) REQUIRE(crc32c_portable(data.first(size), before) == expected);
  }
  REQUIRE(crc32c_portable(data, before) == expected);
}

TEST_CASE("the processor's own kernels are the ones under test") {
  REQUIRE(use_native_kernels());
  CHECK(crc32c_kernel() == "hardware");
}

TEST_CASE("CRC-32C gives the values of RFC 3720") {
  std::vector<uint8_t> ascending(32);
  std::iota(ascending.begin(), ascending.end(), 0);
  CHECK(crc32c(std::vector<uint8_t>(32, 0)) == 0x8a9136aa);
  CHECK(crc32c(std::vector<uint8_t>(32, 0xff)) == 0x62a8ab43);
  CHECK(crc32c(ascending) == 0x46dd794e);
  CHECK(crc32c(as_bytes("123456789")) == 0xe3069283);
}

TEST_CASE("CRC-32C is right at every length and alignment") {
  const auto data = noise(64 + 1100);
  for (size_t start = 0; start < 64; ++start) {
    check_prefixes(Bytes(data).subspan(start, 1100), start * 0x9e3779b9, 1);
  }
}

TEST_CASE("CRC-32C is right on long inputs") {
  check_prefixes(noise(10'000), 0, 1);
  check_prefixes(noise(200'000), 7, 997);
}

}  // namespace
}  // namespace batchmill
