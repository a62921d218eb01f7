#include "order/permutation.h"

#include <bit>
#include <numeric>

#include "order/random.h"

namespace batchmill {
namespace {

constexpr uint64_t kLargestTable = 1024;

// Its high bits depend on every bit of the value and the key.
uint64_t scramble(uint64_t value, uint64_t key) {
  const uint64_t z = (value + key) * 0xbf58476d1ce4e5b9;
  return (z ^ (z >> 32)) * 0x94d049bb133111eb;
}

}  // namespace

Permutation::Permutation(uint64_t size, uint64_t key)
    : size_(size),
      low_bits_(static_cast<int>(std::bit_width(size)) / 2),
      high_size_(((size - 1) >> low_bits_) + 1) {
  for (size_t round = 0; round < keys_.size(); ++round) keys_[round] = derive(key, round);
  if (size > kLargestTable) return;
  table_.resize(size);
  std::iota(table_.begin(), table_.end(), uint16_t{0});
  shuffle(std::span(table_), key);
}

inline uint64_t Permutation::encrypt(uint64_t value) const {
  uint64_t low = value & ((uint64_t{1} << low_bits_) - 1);
  uint64_t high = value >> low_bits_;
  for (size_t round = 0; round < keys_.size(); round += 2) {
    high += below(high_size_, scramble(low, keys_[round]));
    high = std::min(high, high - high_size_);  // Modulo high_size_: the other has wrapped round.
    low ^= scramble(high, keys_[round + 1]) >> (64 - low_bits_);
  }
  return (high << low_bits_) | low;
}

void Permutation::values(uint64_t first, std::span<uint64_t> out) const {
  if (size_ <= kLargestTable) {
    for (size_t i = 0; i < out.size(); ++i) out[i] = table_[first + i];
    return;
  }
  // Four chains of multiplications at once keep the processor busy.
  size_t done = 0;
  for (; done + 4 <= out.size(); done += 4) {
    std::array<uint64_t, 4> group{};
    for (size_t i = 0; i < 4; ++i) group[i] = encrypt(first + done + i);
    std::copy(group.begin(), group.end(), &out[done]);
  }
  for (; done < out.size(); ++done) out[done] = encrypt(first + done);
  for (uint64_t& value : out) {
    while (value >= size_) value = encrypt(value);
  }
}

}  // namespace batchmill
