#include "codec/crc32c.h"

#ifdef __aarch64__

namespace batchmill {

// Assembly, because compilers disagree on how a single function may enable the intrinsics.
uint32_t crc32c_native(Bytes data, uint32_t before) {
  uint32_t state = ~before;
  for (; data.size() >= 8; data = data.subspan(8)) {
    asm(".arch_extension crc\n crc32cx %w0, %w0, %x1"
        : "+r"(state)
        : "r"(load<uint64_t>(data.data())));
  }
  for (const uint32_t byte : data) {
    asm(".arch_extension crc\n crc32cb %w0, %w0, %w1" : "+r"(state) : "r"(byte));
  }
  return ~state;
}

}  // namespace batchmill

#endif
