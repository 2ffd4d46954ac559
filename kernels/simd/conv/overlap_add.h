// The second half of a transposed convolution, whose first half is a matrix product.
#ifndef ISOTRACE_KERNELS_SIMD_CONV_OVERLAP_ADD_H_
#define ISOTRACE_KERNELS_SIMD_CONV_OVERLAP_ADD_H_

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"

namespace isotrace::kernels {

// From dense [pixels of the window's output, taps, channels] to the window's input image, with the
// sum of all that falls on each pixel.
KernelPtr PrepareOverlapAdd(const Window& window, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_CONV_OVERLAP_ADD_H_
