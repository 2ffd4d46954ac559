// Our own matrix product, and the packing of constant weights.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_H_

#include <cstdint>

#include "isotrace/kernels/kernel.h"
#include "isotrace/kernels/layout.h"
#include "isotrace/kernels/matmul.h"

namespace isotrace::kernels {

// The width of the panels that suit the instruction set.
int64_t PanelWidth();

// The sizes of a packed [k, n] matrix: panels, padded rows and width.
Extents PackedSizes(int64_t k, int64_t n);

// Packs a matrix into memory of PackedSizes.
void PackMatrix(const float* data, const Layout& layout, float* packed);

// Takes any strides for a and b. Preparing it costs about a microsecond.
KernelPtr PrepareGemm(const Matmul& matmul);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_H_
