#pragma once

#include <cstdint>
#include <string_view>

namespace batchmill::tables {

// The inner loops of reading tables.
struct Kernels {
  std::string_view name;
  // Unpacks `groups` times eight numbers of up to 32 bits, the low bits first. It may read kSlack
  // bytes more.
  void (*unpack)(const uint8_t* from, uint32_t bits, size_t groups, uint32_t* to);
  // Each copies the items that `count` indices name, and gives false if one is not below `size`.
  // There is at least one item.
  using Gather = bool (*)(const uint8_t* items, uint32_t size, const uint8_t* indices, size_t count,
                          uint8_t* to);
  Gather gather4;
  Gather gather8;
};

extern const Kernels kPortableKernels;
// For this architecture, where the processor must be able to run them. Elsewhere the portable ones.
const Kernels& native_kernels();
// Whichever of the two is in use.
const Kernels& kernels();

}  // namespace batchmill::tables
