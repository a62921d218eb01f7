#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace batchmill {

// A keyed bijection of [0, size) that gives any position's value at once. Immutable.
//
// It is a Feistel network over a rectangle a little larger than `size`, applied again while the
// result is outside. Such networks are not uniform on tiny domains, which get a shuffled table.
class Permutation {
 public:
  Permutation(uint64_t size, uint64_t key);

  // Writes the values at positions first, first + 1, and so on.
  void values(uint64_t first, std::span<uint64_t> out) const;

 private:
  template <size_t kCount, bool kNarrow = false>
  void encrypt(uint64_t* values) const;
  // Whole groups, and gives how many values those are.
  size_t encrypt_wide(std::span<uint64_t> values) const;

  uint64_t size_;
  int low_bits_;
  uint64_t high_size_;
  std::array<uint64_t, 6> keys_{};
  std::vector<uint16_t> table_;
};

}  // namespace batchmill
