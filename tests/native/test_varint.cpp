#include <doctest/doctest.h>

#include <optional>
#include <random>
#include <vector>

#include "base/cpu.h"
#include "records/example/varint.h"

namespace batchmill {
namespace {

using Numbers = std::vector<uint64_t>;
using Packed = std::vector<uint8_t>;

template <typename Kernel>
std::optional<Numbers> decode_with(Kernel kernel, const Packed& packed, uint8_t slack) {
  Packed in = packed;
  in.resize(packed.size() + kSlack, slack);
  in.shrink_to_fit();
  Numbers out(packed.size() + (kSlack / sizeof(uint64_t)));
  uint64_t* const end = kernel({in.data(), packed.size()}, out.data());
  if (end == nullptr) return std::nullopt;
  return Numbers(out.data(), end);
}

void check_decodes(const Packed& packed, const std::optional<Numbers>& expected) {
  for (const uint8_t slack : {0x00, 0xff}) {
    REQUIRE(decode_with(decode_varints, packed, slack) == expected);
    REQUIRE(decode_with(decode_varints_portable, packed, slack) == expected);
    if (use_native_kernels())
      REQUIRE(decode_with(decode_varints_native, packed, slack) == expected);
  }
}

Packed pack(const Numbers& numbers) {
  Packed packed;
  for (uint64_t number : numbers) {
    for (; number >= 0x80; number >>= 7) packed.push_back(number | 0x80);
    packed.push_back(number);
  }
  return packed;
}

TEST_CASE("varints decode as protobuf defines them") {
  check_decodes({}, Numbers{});
  check_decodes({0x01, 0x96, 0x01, 0x80, 0x00}, Numbers{1, 150, 0});
  check_decodes({0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01},
                Numbers{static_cast<uint64_t>(-2)});
}

TEST_CASE("varints of every width decode in lists of every length") {
  std::mt19937_64 random(1);
  for (const int most_bits : {7, 8, 14, 21, 28, 29, 32, 56, 57, 64}) {
    for (size_t count = 0; count < 200; ++count) {
      Numbers alike(count);
      Numbers mixed(count);
      for (uint64_t& number : alike) number = random() >> (64 - most_bits);
      for (uint64_t& number : mixed) number = random() >> (63 - (random() % most_bits));
      check_decodes(pack(alike), alike);
      check_decodes(pack(mixed), mixed);
    }
  }
}

TEST_CASE("a varint that is cut or too long is refused wherever it lies") {
  for (size_t before = 0; before < 140; ++before) {
    Packed packed(before, 1);
    for (size_t length = 1; length <= 70; ++length) {
      packed.push_back(0x80);
      check_decodes(packed, std::nullopt);
      if (length < 10) continue;
      Packed ended = packed;
      ended.insert(ended.end(), 3, 0);
      check_decodes(ended, std::nullopt);
    }
  }
}

TEST_CASE("the varint kernels agree on noise") {
  std::mt19937 random(2);
  for (int round = 0; round < 3000; ++round) {
    Packed packed(random() % 300);
    for (uint8_t& byte : packed) byte = (random() & 0x7f) | (random() % 8 < round % 8U ? 0x80 : 0);
    check_decodes(packed, decode_with(decode_varints_portable, packed, 0));
  }
}

}  // namespace
}  // namespace batchmill
