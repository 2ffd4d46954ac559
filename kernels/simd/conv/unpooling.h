// The gradient of pooling with windows that tile the image, which writes each element once.
#ifndef ISOTRACE_KERNELS_SIMD_CONV_UNPOOLING_H_
#define ISOTRACE_KERNELS_SIMD_CONV_UNPOOLING_H_

#include <cstdint>

#include "absl/types/span.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/window.h"
#include "isotrace/kernels/simd/target.h"

namespace isotrace::kernels {

// Whether the windows are small, and tile the input with no padding. The output is not read.
bool UnpoolingTakes(const Window& window);

// For the two backward kinds. Null unless it takes the window. A
// window's maximum is its first greatest element, or its last NaN.
KernelPtr PrepareUnpooling(Pooling pooling, const Window& window, const Threads& threads);

// What the kernel hands to its vector routine: one row of windows.
struct UnpoolingRow {
  absl::Span<const int64_t> window;
  int64_t windows = 0;
  int64_t window_step = 0;
  int64_t channels = 0;
  const float* image = nullptr;
  const float* gradient = nullptr;
  float* out = nullptr;
  // Where the row starts in the arrays that have the input's shape, and the output's.
  int64_t whole = 0;
  int64_t pooled = 0;
};

struct UnpoolingRoutine {
  TargetInfo target;
  void (*run)(UnpoolingRow row);
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_CONV_UNPOOLING_H_
