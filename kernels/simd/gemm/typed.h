// Matrix products in f64, i32 and i64.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_TYPED_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_TYPED_H_

#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/matmul.h"

namespace isotrace::kernels {

// `matmul` has no epilogue and no packed operand. Integers wrap around.
KernelPtr PrepareTypedGemm(DType dtype, const Matmul& matmul, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_TYPED_H_
