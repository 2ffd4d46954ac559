// Pooling with windows that tile the image, where each element is read and written once.
#ifndef ISOTRACE_KERNELS_SIMD_POOLING_H_
#define ISOTRACE_KERNELS_SIMD_POOLING_H_

#include <cstdint>

#include "absl/types/span.h"
#include "isotrace/kernels/kernel.h"
#include "isotrace/kernels/simd/target.h"
#include "isotrace/kernels/window.h"

namespace isotrace::kernels {

// Null if the windows overlap, leave gaps, are padded or are large, and for kAverage, where oneDNN
// is as fast. A window's maximum is its first greatest element, or its last NaN.
KernelPtr PrepareTiledPooling(Pooling pooling, const Window& window);

// What the kernel hands to its vector routine: one row of windows.
struct PoolingRow {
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

struct PoolingRoutine {
  TargetInfo target;
  void (*run)(PoolingRow row);
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_POOLING_H_
