#include "codec/fletcher32.h"

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "codec/byte_reader.h"

namespace batchmill {
namespace {

// Reduces modulo 65535 as an end-around carry does: only zero gives zero.
uint64_t fold(uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 65535 + 1; }

uint32_t fletcher32(Bytes data) {
  constexpr size_t kWordsPerRound = 256;  // keeps `weighted` inside 32 bits
  uint64_t first = 0;
  uint64_t second = 0;
  while (data.size() >= 2) {
    // The second sum weighs each word by how many are left, which lets the loop vectorize.
    const auto words = static_cast<uint32_t>(std::min(data.size() / 2, kWordsPerRound));
    uint32_t plain = 0;
    uint32_t weighted = 0;
    for (size_t i = 0; i < words; ++i) {
      const auto word = static_cast<uint32_t>(data[2 * i]) << 8 |  //
                        static_cast<uint32_t>(data[2 * i + 1]);
      plain += word;
      weighted += word * (words - static_cast<uint32_t>(i));
    }
    second = fold(second + first * words + weighted);
    first = fold(first + plain);
    data = data.subspan(size_t{2} * words);
  }
  if (!data.empty()) {
    first = fold(first + (static_cast<uint64_t>(data[0]) << 8));
    second = fold(second + first);
  }
  return static_cast<uint32_t>(second << 16 | first);
}

}  // namespace

Bytes strip_fletcher32(Bytes chunk) {
  ByteReader reader(chunk);
  const auto data = reader.take(chunk.size() - std::min(chunk.size(), kFletcher32Size));
  const uint64_t stored = reader.little_endian(kFletcher32Size);
  const uint32_t sum = fletcher32(data);
  // HDF5 before 1.6.3 swapped the bytes of each half, and still accepts that.
  const uint32_t swapped = (sum & 0x00ff00ffU) << 8 | (sum >> 8 & 0x00ff00ffU);
  if (stored != sum && stored != swapped) {
    throw CorruptData("its Fletcher-32 checksum does not match");
  }
  return data;
}

}  // namespace batchmill
