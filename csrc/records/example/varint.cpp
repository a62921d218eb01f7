#include "records/example/varint.h"

#include "base/cpu.h"

namespace batchmill {
namespace {

const bool kNative = use_native_kernels();
const bool kWide = use_wide_kernels();

}  // namespace

uint64_t* decode_varints_portable(Bytes packed, uint64_t* out) {
  const uint8_t* const end = packed.data() + packed.size();
  for (const uint8_t* at = packed.data(); at < end;) {
    if (!read_varint(at, end, *out++)) return nullptr;
  }
  return out;
}

#if !defined(__x86_64__) && !defined(__aarch64__)
uint64_t* decode_varints_native(Bytes packed, uint64_t* out) {
  return decode_varints_portable(packed, out);
}
#endif

uint64_t* decode_varints(Bytes packed, uint64_t* out) {
#ifdef __x86_64__
  if (kWide) return decode_varints_wide(packed, out);
#endif
  return kNative ? decode_varints_native(packed, out) : decode_varints_portable(packed, out);
}

std::string_view varint_kernel() {
  if (kWide) return "avx512";
#ifdef __aarch64__
  return kNative ? "neon" : "portable";
#else
  return kNative ? "avx2" : "portable";
#endif
}

}  // namespace batchmill
