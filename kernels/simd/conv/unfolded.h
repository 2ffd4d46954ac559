// Any convolution and its gradients, as products with the image's unfolded patches (im2col). They
// take what oneDNN has only reference code for, such as narrow groups, or a stride with a dilation.
#ifndef ISOTRACE_KERNELS_SIMD_CONV_UNFOLDED_H_
#define ISOTRACE_KERNELS_SIMD_CONV_UNFOLDED_H_

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"

namespace isotrace::kernels {

// The operands are the input, the weights and the output.
KernelPtr PrepareUnfoldedConvolution(const Convolution& convolution, const Threads& threads);
// The operands are the output's gradient, the weights and the input's gradient.
KernelPtr PrepareUnfoldedBackwardInput(const Convolution& convolution, const Threads& threads);
// The operands are the output's gradient, the input and the weights' gradient.
KernelPtr PrepareUnfoldedBackwardWeight(const Convolution& convolution, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_CONV_UNFOLDED_H_
