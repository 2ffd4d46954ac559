// Windows as a dimension of taps, for what the pooling primitives and their kernels do not cover.
// It is not part of the public interface.
#ifndef ISOTRACE_TRACER_OPS_NN_WINDOWS_H_
#define ISOTRACE_TRACER_OPS_NN_WINDOWS_H_

#include <cstdint>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace::nn {

// The windows along one dimension. Tap k of window w is at starts[w] + k * dilation.
struct Windows {
  // `count` windows of `taps` each, of which the first starts at -`padding`.
  static Windows Sliding(const SymInt& count, const SymInt& taps, int64_t stride, int64_t dilation,
                         int64_t padding);
  // `inside` is [windows, taps], and false for a tap that only fills a short window's row.
  static Windows At(const Tensor& starts, const Tensor& inside);

  // [windows, taps].
  Tensor Positions() const;
  // Replaces dimension `dim`, which is negative, by [windows, taps]. A tap outside gives `fill`.
  Tensor Read(const Tensor& x, int64_t dim, const Scalar& fill) const;
  // The reverse, which adds each tap to its place among `size`.
  Tensor Spread(const Tensor& taps, int64_t dim, const SymInt& size) const;

  Tensor starts;
  SymInt taps;
  Tensor inside;  // Undefined for sliding windows.
  int64_t stride = 1, dilation = 1, padding = 0;
};

// These take the windows of each of the last dimensions.
Tensor WindowSums(Tensor x, const std::vector<Windows>& axes);
// The maxima, and their row-major positions: the first of equals, or the last NaN.
Tensors WindowMaxima(Tensor x, const std::vector<Windows>& axes);

}  // namespace isotrace::nn

#endif  // ISOTRACE_TRACER_OPS_NN_WINDOWS_H_
