#pragma once

namespace batchmill {

// Whether to use the kernels for this architecture: AVX2, BMI2, SSE 4.2 and PCLMUL on x86-64, NEON
// and CRC on aarch64. False if the processor lacks them, or with BATCHMILL_KERNELS=portable.
bool use_native_kernels();

}  // namespace batchmill
