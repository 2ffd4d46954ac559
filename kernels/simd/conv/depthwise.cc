#include "isotrace/kernels/simd/conv/depthwise.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "isotrace/kernels/simd/gemm/panel.h"
#include "isotrace/kernels/threading/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/conv/depthwise.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/gemm/finish-inl.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// Output pixels in registers. With the widest filter's row and one input, they fit in 16.
constexpr int kRunPixels = 7;
using Sums = std::array<Vec, kRunPixels>;

// Adds one row of the filter. Each pixel of the image is loaded once, and serves all its taps.
// `x` is the column of the first tap of the first sum.
template <int kKernel, int kStride, bool kInside>
HWY_INLINE void AddTaps(const DepthwiseRow& row, const float* image, const float* weights,
                        int64_t x, Sums& sums) {
  const int64_t channels = row.channels;
  if constexpr (kKernel == 0) {
    for (int64_t tap = 0; tap < row.width.kernel; ++tap, x += row.width.dilation) {
      const Vec weight = hn::LoadU(kTag, weights + tap * channels);
      ISOTRACE_UNROLL
      for (int i = 0; i < kRunPixels; ++i) {
        const int64_t column = x + i * row.width.stride;
        if (!kInside && !row.width.Holds(column)) continue;
        sums[i] = hn::MulAdd(hn::LoadU(kTag, image + column * channels), weight, sums[i]);
      }
    }
  } else {
    std::array<Vec, kKernel> taps;
    ISOTRACE_UNROLL
    for (int tap = 0; tap < kKernel; ++tap) taps[tap] = hn::LoadU(kTag, weights + tap * channels);
    int64_t offset = x * channels;
    _Pragma("GCC unroll 32") for (int j = 0; j < (kRunPixels - 1) * kStride + kKernel;
                                  ++j, offset += channels) {
      if (!kInside && !row.width.Holds(x + j)) continue;
      const Vec pixel = hn::LoadU(kTag, image + offset);
      ISOTRACE_UNROLL
      for (int i = 0; i < kRunPixels; ++i) {
        const int tap = j - i * kStride;
        if (tap >= 0 && tap < kKernel) sums[i] = hn::MulAdd(pixel, taps[tap], sums[i]);
      }
    }
  }
}

template <int kKernel, int kStride, bool kInside>
HWY_NOINLINE void ConvolvePixels(const DepthwiseRow& shared, int64_t first) {
  // A copy, which the stores cannot alias.
  const DepthwiseRow row = shared;
  const int64_t x = row.width.At(first, 0);
  for (int64_t next = 0; next < row.channels; next += kLanes) {
    // The last vector overlaps the one before it, so that none is partial.
    const int64_t channel = std::min(next, row.channels - kLanes);
    Sums sums;
    ISOTRACE_UNROLL
    for (Vec& sum : sums) sum = Splat(0);
    for (int64_t y = 0; y < row.rows; ++y) {
      AddTaps<kKernel, kStride, kInside>(
          row, row.image + y * row.image_row + channel,
          row.weights + y * row.width.kernel * row.channels + channel, x, sums);
    }
    const ChannelFinish finish(row.finish, channel);
    ISOTRACE_UNROLL
    for (int i = 0; i < kRunPixels; ++i) {
      if (!kInside && first + i >= row.width.output) break;
      finish.Store(sums[i], row.out, (first + i) * row.channels + channel);
    }
  }
}

// A kKernel of 0 takes any width, stride and dilation.
template <int kKernel, int kStride>
void ConvolveRow(const DepthwiseRow& row) {
  const Axis& width = row.width;
  for (int64_t first = 0; first < width.output; first += kRunPixels) {
    if (width.At(first, 0) >= 0 &&
        width.At(first + kRunPixels - 1, width.kernel - 1) < width.input) {
      ConvolvePixels<kKernel, kStride, true>(row, first);
    } else {
      ConvolvePixels<kKernel, kStride, false>(row, first);
    }
  }
}

}  // namespace

auto DepthwiseRoutineOfTarget(const Axis& width) -> void (*)(const DepthwiseRow&) {
  const auto is = [&](int64_t kernel, int64_t stride) {
    return width.kernel == kernel && width.stride == stride && width.dilation == 1;
  };
  if (is(3, 1)) return ConvolveRow<3, 1>;
  if (is(3, 2)) return ConvolveRow<3, 2>;
  if (is(5, 1)) return ConvolveRow<5, 1>;
  if (is(7, 1)) return ConvolveRow<7, 1>;
  return ConvolveRow<0, 0>;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(DepthwiseRoutineOfTarget);

namespace {

class DepthwiseKernel final : public Kernel {
 public:
  DepthwiseKernel(const Convolution& convolution, const Epilogue& epilogue, const Threads& threads)
      : panel_(ChoosePanelRoutines()),
        epilogue_(epilogue),
        height_(Axis::FromEnd(convolution.window, 1)),
        width_(Axis::FromEnd(convolution.window, 0)),
        channels_(convolution.inputs()),
        rows_(convolution.pixels() / width_.output),
        convolve_(HWY_DYNAMIC_DISPATCH(DepthwiseRoutineOfTarget)(width_)),
        shares_(threads.SharesFor(static_cast<double>(Product(convolution.window.output)) *
                                  static_cast<double>(convolution.taps() + 8) /
                                  static_cast<double>(panel_.target.lanes) * 2)) {}

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    const int64_t pieces = std::min<int64_t>(rows_, shares_ * kPiecesPerThread);
    threads.BalancedFor(shares_, pieces, [&](int64_t piece, int /*share*/) {
      const Interval rows = PartOf(rows_, 1, piece, pieces);
      for (int64_t row = rows.begin; row < rows.end; ++row) RunRow(operands, row);
    });
  }

  std::string name() const override { return panel_.target.KernelName("depthwise"); }

 private:
  void RunRow(void* const* operands, int64_t index) const {
    const int64_t y = index % height_.output;
    int64_t first = 0;
    int64_t end = height_.kernel;
    while (first < end && !height_.Holds(height_.At(y, first))) ++first;
    while (first < end && !height_.Holds(height_.At(y, end - 1))) --end;
    const int64_t line =
        first < end ? index / height_.output * height_.input + height_.At(y, first) : 0;
    const int64_t image_row = width_.input * channels_;
    const int64_t offset = index * width_.output * channels_;
    const DepthwiseRow row{
        .width = width_,
        .channels = channels_,
        .rows = end - first,
        .image = static_cast<float*>(operands[0]) + line * image_row,
        .image_row = image_row * height_.dilation,
        .weights = static_cast<float*>(operands[1]) + first * width_.kernel * channels_,
        .finish = Finish::Of(epilogue_, operands + 2).At(offset, 0),
        .out = static_cast<float*>(operands[2 + epilogue_.operands()]) + offset};
    convolve_(row);
    if (!epilogue_.activation.is_smooth()) return;
    panel_.apply_smooth(row.finish, row.out, 0, 1, width_.output * channels_);
  }

  PanelRoutines panel_;
  Epilogue epilogue_;
  Axis height_;
  Axis width_;
  int64_t channels_;
  int64_t rows_;
  void (*convolve_)(const DepthwiseRow&);
  int shares_;
};

}  // namespace

bool SuitsDepthwise(const Convolution& convolution) {
  return convolution.groups == convolution.inputs() &&
         convolution.groups == convolution.outputs() && convolution.window.kernel.size() <= 2 &&
         convolution.groups >= ChoosePanelRoutines().target.lanes;
}

KernelPtr PrepareDepthwise(const Convolution& convolution, const Epilogue& epilogue,
                           const Threads& threads) {
  return std::make_unique<DepthwiseKernel>(convolution, epilogue, threads);
}

}  // namespace isotrace::kernels
#endif
