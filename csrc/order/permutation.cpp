#include "order/permutation.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/cpu.h"
#include "order/random.h"

namespace batchmill {
namespace {

constexpr uint64_t kLargestTable = 1024;
constexpr size_t kGroup = 32;
const bool kWide = use_wide_kernels();

// `below` for a bound under 2**32, in multiplications that vectors have.
uint64_t below_narrow(uint32_t bound, uint64_t random) {
  return (((random >> 32) * bound) + (((random & UINT32_MAX) * bound) >> 32)) >> 32;
}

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

// Round by round over several values, whose chains of multiplications then overlap.
template <size_t kCount, bool kNarrow>
[[gnu::always_inline]] inline void Permutation::encrypt(uint64_t* values) const {
  std::array<uint64_t, kCount> low{};
  std::array<uint64_t, kCount> high{};
  for (size_t i = 0; i < kCount; ++i) {
    low[i] = values[i] & ((uint64_t{1} << low_bits_) - 1);
    high[i] = values[i] >> low_bits_;
  }
  for (size_t round = 0; round < keys_.size(); round += 2) {
    for (size_t i = 0; i < kCount; ++i) {
      const uint64_t random = scramble(low[i], keys_[round]);
      const uint64_t sum =
          high[i] + (kNarrow ? below_narrow(high_size_, random) : below(high_size_, random));
      high[i] = std::min(sum, sum - high_size_);  // Modulo high_size_: the other has wrapped round.
    }
    for (size_t i = 0; i < kCount; ++i) {
      low[i] ^= scramble(high[i], keys_[round + 1]) >> (64 - low_bits_);
    }
  }
  for (size_t i = 0; i < kCount; ++i) values[i] = (high[i] << low_bits_) | low[i];
}

#ifdef __x86_64__
[[gnu::target("avx512f,avx512dq")]]
#endif
size_t Permutation::encrypt_wide(std::span<uint64_t> values) const {
  size_t done = 0;
  for (; done + kGroup <= values.size(); done += kGroup) encrypt<kGroup, true>(&values[done]);
  return done;
}

void Permutation::values(uint64_t first, std::span<uint64_t> out) const {
  if (size_ <= kLargestTable) {
    for (size_t i = 0; i < out.size(); ++i) out[i] = table_[first + i];
    return;
  }
  std::iota(out.begin(), out.end(), first);
  size_t done = kWide && high_size_ <= UINT32_MAX ? encrypt_wide(out) : 0;
  for (; done + kGroup <= out.size(); done += kGroup) encrypt<kGroup>(&out[done]);
  for (; done < out.size(); ++done) encrypt<1>(&out[done]);
  for (uint64_t& value : out) {
    while (value >= size_) encrypt<1>(&value);
  }
}

}  // namespace batchmill
