#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "memory/buffer.h"
#include "tables/kernels.h"

namespace batchmill::tables {

TEST_CASE("numbers of every width unpack as their plain twin has them") {
  std::mt19937 random(1);
  for (uint32_t bits = 0; bits <= 32; ++bits) {
    const size_t groups = 1 + (random() % 20);
    Buffer packed(groups * bits);
    std::generate_n(packed.data(), packed.size(), std::ref(random));
    std::vector<uint32_t> plain(8 * groups);
    std::vector<uint32_t> fast(8 * groups);
    kPortableKernels.unpack(packed.data(), bits, groups, plain.data());
    kernels().unpack(packed.data(), bits, groups, fast.data());
    CHECK(plain == fast);
  }
}

TEST_CASE("a gather equals its plain twin, and refuses an index past the dictionary") {
  std::mt19937 random(2);
  for (size_t count = 1; count < 70; ++count) {
    std::vector<uint8_t> items(size_t{8} * 9);
    std::ranges::generate(items, std::ref(random));
    std::vector<uint32_t> indices(count);
    std::ranges::generate(indices, [&] { return random() % 9; });
    const auto gathered = [&](Kernels::Gather gather) {
      std::vector<uint8_t> out(8 * count);
      return gather(items.data(), 9, reinterpret_cast<const uint8_t*>(indices.data()), count,
                    out.data())
                 ? out
                 : std::vector<uint8_t>();
    };
    CHECK(gathered(kernels().gather4) == gathered(kPortableKernels.gather4));
    CHECK(gathered(kernels().gather8) == gathered(kPortableKernels.gather8));
    indices[random() % count] = count % 2 == 0 ? 9 : UINT32_MAX;
    CHECK(gathered(kernels().gather4).empty());
    CHECK(gathered(kernels().gather8).empty());
  }
}

}  // namespace batchmill::tables
