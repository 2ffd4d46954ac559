#include "isotrace/tracer/ops/nn/windows.h"

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace::nn {

Tensor SlidingPositions(const SymInt& count, int64_t kernel, int64_t stride, int64_t dilation,
                        int64_t padding) {
  return unsqueeze(arange(count) * stride - padding, 1) + arange(kernel) * dilation;
}

Tensor ReadWindows(const Tensor& x, int64_t dim, const Windows& windows, const Scalar& fill) {
  const Tensor picked = Pick(x, dim, where(windows.inside, windows.positions, 0));
  return where(Trailed(windows.inside, -dim - 1), picked, fill);
}

Tensor WindowSums(Tensor x, const std::vector<Windows>& axes) {
  for (int64_t dim = -std::ssize(axes); dim < 0; ++dim)
    x = sum(ReadWindows(x, dim, axes.end()[dim], 0), dim);
  return x;
}

// One dimension at a time. Starting from the last keeps the row-major order among equals.
Tensors WindowMaxima(Tensor x, const std::vector<Windows>& axes) {
  const Scalar lowest = IsFloating(x.dtype()) ? -kInfinity : internal::Limits(x.dtype()).first;
  Tensor index;
  SymInt stride = 1;
  for (int64_t dim = -1; dim >= -std::ssize(axes); --dim) {
    const Windows& windows = axes.end()[dim];
    const auto lined_up = [&](const Tensor& table) { return Trailed(table, -dim - 1); };
    const Tensor taps = ReadWindows(x, dim, windows, lowest);
    const Tensor best = amax(taps, dim, true);

    // argmax takes the first of the highest rank. A window may lie wholly in the padding, and then
    // ATen gives the first position that is not negative.
    const Tensor is_best = taps == best && lined_up(windows.positions >= 0);
    const Tensor rank = where(isnan(taps), lined_up(arange(taps.size(dim)) + 2), is_best);
    Tensor places = expand(lined_up(windows.positions * stride), taps.shape());
    if (index.defined()) places += ReadWindows(index, dim, windows, 0);
    index = squeeze(gather(places, dim, argmax(rank, dim, true)), dim);
    stride *= x.size(dim);
    x = squeeze(best, dim);
  }
  return {x, index};
}

}  // namespace isotrace::nn
