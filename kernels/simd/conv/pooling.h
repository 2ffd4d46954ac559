// Maximum and average pooling, forward, over channels-last images.
#ifndef ISOTRACE_KERNELS_SIMD_CONV_POOLING_H_
#define ISOTRACE_KERNELS_SIMD_CONV_POOLING_H_

#include <array>
#include <cstdint>

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {

// For kMax, which keeps NaN, and kAverage. The window has no dilation.
KernelPtr PreparePooling(Pooling pooling, const Window& window, const Threads& threads);

// What the kernel hands to its vector routine.
struct PoolingImages {
  std::array<Axis, 3> axes;  // Outermost first.
  int64_t channels = 0;
  const float* input = nullptr;
  float* output = nullptr;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_CONV_POOLING_H_
