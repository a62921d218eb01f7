#include "order/families.h"

#include <algorithm>
#include <numeric>

namespace batchmill {

void find_families(std::span<const int64_t> from, std::span<const int64_t> to,
                   std::span<int64_t> families) {
  std::iota(families.begin(), families.end(), 0);
  const auto eldest = [&](int64_t thing) {
    while (families[thing] != thing) thing = families[thing] = families[families[thing]];
    return thing;
  };
  for (size_t link = 0; link < from.size(); ++link) {
    const int64_t one = eldest(from[link]);
    const int64_t other = eldest(to[link]);
    families[std::max(one, other)] = std::min(one, other);
  }
  for (int64_t& family : families) family = families[family];
}

}  // namespace batchmill
