// The description of a sliding window, which oneDNN's kernels and our own both take.
#ifndef ISOTRACE_KERNELS_WINDOW_H_
#define ISOTRACE_KERNELS_WINDOW_H_

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "isotrace/kernels/layout.h"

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
  Extents padding;
  Extents dilation;
};

// An average counts the padding. Forward, the operands are input and output. Backward, they are the
// output's gradient, for kMax the input, and the input's gradient.
enum class Pooling : uint8_t { kMax, kAverage, kMaxBackward, kAverageBackward };

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_WINDOW_H_
