// Our own matrix product, and convolution as one.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_GEMM_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_GEMM_H_

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/matmul.h"
#include "isotrace/kernels/core/window.h"

namespace isotrace::kernels {

// Takes any strides for a and b. Preparing it costs about a microsecond.
KernelPtr PrepareGemm(const Matmul& matmul, const Threads& threads);

// For one group. The operands are the image, the weights as PackFilter leaves them, those of the
// epilogue, and the output.
KernelPtr PrepareDirectConvolution(const Convolution& convolution, const Epilogue& epilogue,
                                   const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_GEMM_H_
