#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "order/permutation.h"

namespace batchmill {
namespace {

std::vector<uint64_t> values(const Permutation& permutation, uint64_t first, uint64_t count) {
  std::vector<uint64_t> out(count);
  permutation.values(first, out);
  return out;
}

TEST_CASE("a permutation of any size gives each value once") {
  std::vector<uint64_t> sizes(300);
  std::iota(sizes.begin(), sizes.end(), 1);
  for (uint64_t power = 512; power <= 65'536; power *= 2) {
    sizes.insert(sizes.end(), {power - 1, power, power + 1});
  }
  for (const uint64_t size : sizes) {
    CAPTURE(size);
    std::vector<uint8_t> seen(size);
    for (const uint64_t value : values(Permutation(size, size), 0, size)) seen.at(value) = 1;
    REQUIRE(std::count(seen.begin(), seen.end(), 0) == 0);
  }
}

TEST_CASE("a position's value depends on the key, and not on what is asked with it") {
  for (const uint64_t size : {uint64_t{100}, uint64_t{100'003}, (uint64_t{1} << 62) + 5}) {
    const Permutation permutation(size, 9);
    const auto last = values(permutation, size - 50, 50);
    for (uint64_t i = 0; i < 50; ++i) {
      REQUIRE(last[i] < size);
      REQUIRE(values(permutation, size - 50 + i, 1)[0] == last[i]);
    }
    CHECK(values(Permutation(size, 10), size - 50, 50) != last);
  }
}

TEST_CASE("over many keys, the first value falls evenly") {
  for (const uint64_t size : {10, 100'000}) {
    std::array<int, 10> tenths{};
    for (uint64_t key = 0; key < 10'000; ++key) {
      ++tenths.at(values(Permutation(size, key), 0, 1)[0] * 10 / size);
    }
    for (const int count : tenths) CHECK(std::abs(count - 1000) < 150);  // Five deviations.
  }
}

}  // namespace
}  // namespace batchmill
