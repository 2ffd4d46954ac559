// 3x3 convolution with a quarter of the multiplications, by Winograd's F(4x4, 3x3).
#ifndef ISOTRACE_KERNELS_SIMD_CONV_WINOGRAD_H_
#define ISOTRACE_KERNELS_SIMD_CONV_WINOGRAD_H_

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"

namespace isotrace::kernels {

// Whether it applies, and //benchmarks/kernels:convolution shows it ahead on such shapes.
bool SuitsWinograd(const Convolution& convolution, const Threads& threads);

// The operands are those of PrepareDirectConvolution. Weights are transformed as they are used,
// since stored transforms would take four times the memory and its bandwidth. The transforms would
// spread an infinity or a NaN to pixels that do not depend on it, so a result with one is redone by
// the direct method. They spread rounding errors likewise, but a window of zeros gives exactly 0.
KernelPtr PrepareWinograd(const Convolution& convolution, const Epilogue& epilogue,
                          const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_CONV_WINOGRAD_H_
