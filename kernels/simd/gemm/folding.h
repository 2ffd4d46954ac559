// A convolution with few output channels leaves most of each vector empty. Folding computes several
// neighbouring pixels as the channels of one, with a wider filter that has zeros where a pixel's
// window does not reach. The output's memory is the same. A zero makes NaN of an infinite input.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_FOLDING_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_FOLDING_H_

#include <cstdint>
#include <vector>

#include "isotrace/kernels/core/window.h"

namespace isotrace::kernels {

// For a convolution of one group. It is 1 if folding would not pay.
int64_t PixelsToFold(const Convolution& convolution);
Convolution Folded(Convolution convolution, int64_t pixels);
std::vector<float> FoldedFilter(const Convolution& convolution, int64_t pixels,
                                const float* weights);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_FOLDING_H_
