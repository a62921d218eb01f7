#include "fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  batchmill::fuzz::try_input(batchmill::fuzz::Input({data, size}));
  return 0;
}
