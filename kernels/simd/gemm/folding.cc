#include "isotrace/kernels/simd/gemm/folding.h"

#include <algorithm>

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/simd/gemm/panel.h"

namespace isotrace::kernels {

int64_t PixelsToFold(const Convolution& convolution) {
  // Starting and storing a row of a tile, and starting a run of it, in multiply-adds.
  constexpr int64_t kRowCost = 16, kRunCost = 4;
  constexpr int64_t kFewPixels = 1024;
  const Axis width = Axis::FromEnd(convolution.window, 0);
  const PanelRoutines routines = ChoosePanelRoutines();
  if (width.dilation != 1 || width.stride > width.kernel || convolution.pixels() < kFewPixels)
    return 1;
  const auto cost = [&](int64_t pixels) {
    const int64_t lines = convolution.taps() / width.kernel;
    const int64_t depth =
        lines * (width.kernel + (pixels - 1) * width.stride) * convolution.inputs();
    const int64_t vectors = CeilDiv(pixels * convolution.outputs(), routines.target.lanes);
    return static_cast<double>(vectors * depth + kRunCost * lines + kRowCost) /
           static_cast<double>(pixels);
  };
  int64_t best = 1;
  for (int64_t pixels = 2; pixels * convolution.outputs() <= 2 * routines.target.lanes; ++pixels) {
    if (width.output % pixels == 0 && cost(pixels) < cost(best)) best = pixels;
  }
  return cost(best) < 0.75 * cost(1) ? best : 1;
}

Convolution Folded(Convolution convolution, int64_t pixels) {
  Window& window = convolution.window;
  window.output[1] *= pixels;
  window.output.back() /= pixels;
  window.kernel.back() += (pixels - 1) * window.stride.back();
  window.stride.back() *= pixels;
  return convolution;
}

std::vector<float> FoldedFilter(const Convolution& convolution, int64_t pixels,
                                const float* weights) {
  const Axis width = Axis::FromEnd(convolution.window, 0);
  const int64_t wide = Folded(convolution, pixels).window.kernel.back();
  const int64_t lines =
      convolution.outputs() * convolution.inputs() * convolution.taps() / width.kernel;
  std::vector<float> folded(pixels * lines * wide);
  for (int64_t line = 0; line < pixels * lines; ++line) {
    std::copy_n(weights + line % lines * width.kernel, width.kernel,
                &folded[line * wide + line / lines * width.stride]);
  }
  return folded;
}

}  // namespace isotrace::kernels
