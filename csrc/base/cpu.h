#pragma once

namespace batchmill {

// Whether to use the kernels for this architecture: AVX2, BMI2, SSE 4.2 and PCLMUL on x86-64, NEON
// and CRC on aarch64. False if the processor lacks them, or with BATCHMILL_KERNELS=portable.
bool use_native_kernels();

// Whether some of those may use AVX-512, with VBMI2 and VPCLMULQDQ. Processors that have these do
// not slow down for them. False with BATCHMILL_KERNELS=avx2.
bool use_wide_kernels();

}  // namespace batchmill
