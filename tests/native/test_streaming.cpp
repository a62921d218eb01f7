#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "memory/streaming.h"

namespace batchmill {
namespace {

TEST_CASE("a streaming copy writes what memcpy does, at any alignment and length") {
  std::vector<uint8_t> from(400);
  std::ranges::generate(from, std::mt19937(0));
  for (size_t offset = 0; offset <= kCacheLine; ++offset) {
    for (size_t size = 0; size < 300; ++size) {
      const Bytes bytes = Bytes(from).subspan(size % 7, size);
      std::vector<uint8_t> found(500, 0xee);
      std::vector<uint8_t> expected = found;
      copy_streaming(&found[offset], bytes);
      std::ranges::copy(bytes, &expected[offset]);
      REQUIRE(found == expected);
    }
  }
}

}  // namespace
}  // namespace batchmill
