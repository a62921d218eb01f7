#include "tables/kernels.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/cpu.h"

namespace batchmill::tables {
namespace {

void unpack_plainly(const uint8_t* from, uint32_t bits, size_t groups, uint32_t* to) {
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  for (size_t i = 0; i < 8 * groups; ++i) {
    to[i] = (load<uint64_t>(from + (i * bits / 8)) >> (i * bits % 8)) & mask;
  }
}

template <typename Item>
bool gather_plainly(const uint8_t* items, uint32_t size, const uint8_t* indices, size_t count,
                    uint8_t* to) {
  uint32_t largest = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto index = load<uint32_t>(indices + (4 * i));
    largest = std::max(largest, index);
    store(to + (i * sizeof(Item)), load<Item>(items + (std::min(index, size - 1) * sizeof(Item))));
  }
  return largest < size;
}

}  // namespace

const Kernels kPortableKernels{"portable", unpack_plainly, gather_plainly<uint32_t>,
                               gather_plainly<uint64_t>};

#ifndef __x86_64__
const Kernels& native_kernels() { return kPortableKernels; }
#endif

const Kernels& kernels() {
  static const Kernels& chosen = use_native_kernels() ? native_kernels() : kPortableKernels;
  return chosen;
}

}  // namespace batchmill::tables
