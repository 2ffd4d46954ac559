// Presents a channels-last image as the left matrix of a convolution, mostly without copying it.
#ifndef ISOTRACE_KERNELS_SIMD_GEMM_PATCHES_H_
#define ISOTRACE_KERNELS_SIMD_GEMM_PATCHES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "isotrace/kernels/core/window.h"
#include "isotrace/kernels/threading/parallel.h"

namespace isotrace::kernels {

// The matrix has a row for each output pixel, and a column for each tap and then channel. A row
// consists of runs of one length, each of which is consecutive in the image too.
class Patches {
 public:
  explicit Patches(const Window& window);

  int64_t run_length() const { return static_cast<int64_t>(zeros_.size()); }
  size_t ScratchBytes(int64_t rows) const;
  // Where each run of each of those rows starts, as [runs, rows] in `scratch`. One that is partly
  // in the padding is copied there too.
  const float* const* Locate(const float* image, Interval rows, void* scratch) const;

 private:
  // `line` is null in the padding. Advances `spare` past what it uses.
  const float* EdgeRun(const float* line, int64_t x, float*& spare) const;

  Axis depth_, height_, width_;
  int64_t channels_;
  int64_t run_taps_;  // A whole row of the window if there are few channels, and otherwise 1.
  int64_t runs_;
  std::vector<float> zeros_;
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_PATCHES_H_
