// The description of a sliding window, which oneDNN's kernels and our own both take.
#ifndef ISOTRACE_KERNELS_CORE_WINDOW_H_
#define ISOTRACE_KERNELS_CORE_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "isotrace/kernels/core/layout.h"

namespace isotrace::kernels {

// The layout of all images here, for sizes [batch, channels, spatial...]. oneDNN's fast code takes
// it, and unlike its blocked formats it is a plain strided array to other kernels.
inline Layout ChannelsLast(const Extents& sizes) {
  Extents order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return Layout::Dense(sizes, order);
}

// A window that slides over `input` to give `output`. No size is 0.
struct Window {
  Extents input;   // [batch, channels, spatial...]
  Extents output;  // Likewise.
  // One for each spatial dimension.
  Extents kernel;
  Extents stride;
  Extents
      padding;  // Before the input. Our kernels take any amount after it, and oneDNN's the same.
  Extents dilation;
};

// Weights and their gradients are dense [output channels, input channels / groups, kernel...].
struct Convolution {
  Window window;
  int64_t groups = 1;

  int64_t inputs() const { return window.input[1]; }
  int64_t outputs() const { return window.output[1]; }
  int64_t taps() const { return Product(window.kernel); }
  int64_t pixels() const { return Product(window.output) / outputs(); }
};

// One spatial dimension of a window.
struct Axis {
  // Counted from the last. Beyond the window's own there are dimensions of one pixel.
  static Axis FromEnd(const Window& window, size_t index) {
    if (index >= window.kernel.size()) return {};
    const size_t dim = window.kernel.size() - 1 - index;
    return {window.input[dim + 2], window.output[dim + 2], window.kernel[dim],
            window.stride[dim],    window.padding[dim],    window.dilation[dim]};
  }

  // Where tap `tap` of output pixel `pixel` falls, which may be in the padding.
  int64_t At(int64_t pixel, int64_t tap) const { return pixel * stride - padding + tap * dilation; }
  bool Holds(int64_t position) const {
    return static_cast<uint64_t>(position) < static_cast<uint64_t>(input);
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

// An average counts the padding. Forward, the operands are input and output. Backward, they are the
// output's gradient, for kMax the input, and the input's gradient.
enum class Pooling : uint8_t { kMax, kAverage, kMaxBackward, kAverageBackward };

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_CORE_WINDOW_H_
