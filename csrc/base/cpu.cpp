#include "base/cpu.h"

#include <cstdlib>
#include <string_view>

#if defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace batchmill {
namespace {

bool is_chosen(std::string_view kernels) {
  const char* const choice = std::getenv("BATCHMILL_KERNELS");
  return choice != nullptr && choice == kernels;
}

}  // namespace

bool use_wide_kernels() {
#ifdef __x86_64__
  return use_native_kernels() && !is_chosen("avx2") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2") &&
         __builtin_cpu_supports("vpclmulqdq");
#else
  return false;
#endif
}

bool use_native_kernels() {
  if (is_chosen("portable")) return false;
#if defined(__x86_64__)
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul");
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

}  // namespace batchmill
