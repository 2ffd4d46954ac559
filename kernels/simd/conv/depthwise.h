// Convolution with a filter for each channel, over channels-last images of one or two dimensions.
#ifndef ISOTRACE_KERNELS_SIMD_CONV_DEPTHWISE_H_
#define ISOTRACE_KERNELS_SIMD_CONV_DEPTHWISE_H_

#include <cstdint>

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"
#include "isotrace/kernels/simd/gemm/finish.h"

namespace isotrace::kernels {

// Whether the convolution is such a one, with at least a vector of channels.
bool SuitsDepthwise(const Convolution& convolution);

// The operands are the image, dense weights [taps, channels], those of the epilogue, and the
// output.
KernelPtr PrepareDepthwise(const Convolution& convolution, const Epilogue& epilogue,
                           const Threads& threads);

// What the kernel hands to its vector routine: one row of the output.
struct DepthwiseRow {
  Axis width;
  int64_t channels = 0;
  // The rows of the filter that fall within the image, and the first one's pixels and weights.
  int64_t rows = 0;
  const float* image = nullptr;
  int64_t image_row = 0;
  const float* weights = nullptr;
  Finish finish;
  float* out = nullptr;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_CONV_DEPTHWISE_H_
