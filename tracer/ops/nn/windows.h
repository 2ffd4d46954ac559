// Windows that are given as tensors of positions, for what the pooling primitives do not cover.
// It is not part of the public interface.
#ifndef ISOTRACE_TRACER_OPS_NN_WINDOWS_H_
#define ISOTRACE_TRACER_OPS_NN_WINDOWS_H_

#include <cstdint>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace::nn {

// The windows along one dimension. Both tensors are [windows, taps].
struct Windows {
  Tensor positions;  // Rising within each window.
  // False for a tap that reads padding, or only fills a short window's row.
  Tensor inside;
};

// The positions of `count` windows: window * stride + tap * dilation - padding.
Tensor SlidingPositions(const SymInt& count, int64_t kernel, int64_t stride, int64_t dilation,
                        int64_t padding);

// Replaces dimension `dim`, which is negative, by [windows, taps]. A tap outside gives `fill`.
Tensor ReadWindows(const Tensor& x, int64_t dim, const Windows& windows, const Scalar& fill);

// These take the windows of each of the last dimensions.
Tensor WindowSums(Tensor x, const std::vector<Windows>& axes);
// The maxima, and their row-major positions: the first of equals, or the last NaN.
Tensors WindowMaxima(Tensor x, const std::vector<Windows>& axes);

}  // namespace isotrace::nn

#endif  // ISOTRACE_TRACER_OPS_NN_WINDOWS_H_
