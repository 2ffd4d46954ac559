#include "isotrace/kernels/simd/conv/pooling.h"

#include <algorithm>
#include <memory>
#include <string>

#include "isotrace/kernels/simd/gemm/panel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/conv/pooling.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// The part of a window that lies within the image.
struct Box {
  const float* corner;
  std::array<int64_t, 3> sizes;
  std::array<int64_t, 3> strides;
};

HWY_INLINE Interval Clipped(const Axis& axis, int64_t pixel) {
  return {std::max<int64_t>(axis.At(pixel, 0), 0),
          std::min(axis.At(pixel, axis.kernel), axis.input)};
}

// kPixels pixels of the output, whose boxes are alike and `step` floats apart.
template <Pooling kPooling, int kPixels>
HWY_INLINE void PoolPixels(const Box& box, int64_t step, float volume, float* out) {
  const int64_t channels = box.strides[2];
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    std::array<Vec, kPixels> results;
    ISOTRACE_UNROLL
    for (Vec& result : results) result = Splat(kPooling == Pooling::kMax ? -kInfinity : 0);
    for (int64_t z = 0; z < box.sizes[0]; ++z) {
      for (int64_t y = 0; y < box.sizes[1]; ++y) {
        const float* pixel = box.corner + z * box.strides[0] + y * box.strides[1] + channel;
        for (int64_t x = 0; x < box.sizes[2]; ++x, pixel += channels) {
          ISOTRACE_UNROLL
          for (int i = 0; i < kPixels; ++i) {
            const Vec next = LoadUpTo(pixel + i * step, channels - channel);
            results[i] =
                kPooling == Pooling::kMax ? Maximum(results[i], next) : hn::Add(results[i], next);
          }
        }
      }
    }
    ISOTRACE_UNROLL
    for (int i = 0; i < kPixels; ++i) {
      StoreUpTo(kPooling == Pooling::kMax ? results[i] : hn::Div(results[i], Splat(volume)),
                out + i * channels + channel, channels - channel);
    }
  }
}

template <Pooling kPooling>
void PoolLine(const PoolingImages& images, int64_t line) {
  constexpr int kPixels = 4;
  const auto [depth, height, width] = images.axes;
  const int64_t channels = images.channels;
  const Interval z = Clipped(depth, line / height.output % depth.output);
  const Interval y = Clipped(height, line % height.output);
  const int64_t plane = line / height.output / depth.output * depth.input + z.begin;
  const auto volume = static_cast<float>(static_cast<double>(depth.kernel * height.kernel) *
                                         static_cast<double>(width.kernel));
  for (int64_t pixel = 0; pixel < width.output; ++pixel) {
    const Interval x = Clipped(width, pixel);
    const Box box{
        images.input + ((plane * height.input + y.begin) * width.input + x.begin) * channels,
        {z.end - z.begin, y.end - y.begin, x.end - x.begin},
        {height.input * width.input * channels, width.input * channels, channels}};
    float* out = images.output + (line * width.output + pixel) * channels;
    const int64_t last = pixel + kPixels - 1;
    if (last < width.output && width.At(pixel, 0) >= 0 &&
        width.At(last, width.kernel) <= width.input) {
      PoolPixels<kPooling, kPixels>(box, width.stride * channels, volume, out);
      pixel = last;
    } else {
      PoolPixels<kPooling, 1>(box, 0, volume, out);
    }
  }
}

}  // namespace

auto PoolingRoutineOfTarget(Pooling pooling) {
  return pooling == Pooling::kMax ? &PoolLine<Pooling::kMax> : &PoolLine<Pooling::kAverage>;
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(PoolingRoutineOfTarget);

namespace {

class PoolingKernel final : public Kernel {
 public:
  PoolingKernel(Pooling pooling, const Window& window, const Threads& threads)
      : target_(ChoosePanelRoutines().target),
        pool_(HWY_DYNAMIC_DISPATCH(PoolingRoutineOfTarget)(pooling)),
        images_{{Axis::FromEnd(window, 2), Axis::FromEnd(window, 1), Axis::FromEnd(window, 0)},
                window.input[1]},
        lines_(Product(window.output) / (window.output[1] * window.output.back())),
        shares_(threads.SharesFor(static_cast<double>(Product(window.output)) *
                                  static_cast<double>(Product(window.kernel)) / 4)) {}

  void Run(const RunContext& context) const override {
    const auto& [operands, scratch, threads] = context;
    PoolingImages images = images_;
    images.input = static_cast<float*>(operands[0]);
    images.output = static_cast<float*>(operands[1]);
    threads.ParallelFor(shares_, lines_, [&](int64_t begin, int64_t end, int /*share*/) {
      for (int64_t line = begin; line < end; ++line) pool_(images, line);
    });
  }

  std::string name() const override { return target_.KernelName("pooling"); }

 private:
  TargetInfo target_;
  void (*pool_)(const PoolingImages&, int64_t);
  PoolingImages images_;
  int64_t lines_;
  int shares_;
};

}  // namespace

KernelPtr PreparePooling(Pooling pooling, const Window& window, const Threads& threads) {
  return std::make_unique<PoolingKernel>(pooling, window, threads);
}

}  // namespace isotrace::kernels
#endif
