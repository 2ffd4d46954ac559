#include "isotrace/kernels/simd/conv/overlap_add.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "isotrace/kernels/simd/target.h"
#include "isotrace/kernels/threading/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/conv/overlap_add.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

// The output pixel whose tap `tap` falls on `position`.
std::optional<int64_t> PixelAt(const Axis& axis, int64_t position, int64_t tap) {
  const int64_t distance = position - axis.At(0, tap);
  if (distance < 0 || distance % axis.stride != 0 || distance / axis.stride >= axis.output)
    return std::nullopt;
  return distance / axis.stride;
}

// It finishes one stretch of a line of the image at a time, while that is in the cache.
class OverlapAddKernel final : public Kernel {
 public:
  OverlapAddKernel(const Window& window, const Threads& threads)
      : depth_(Axis::FromEnd(window, 2)),
        height_(Axis::FromEnd(window, 1)),
        width_(Axis::FromEnd(window, 0)),
        channels_(window.input[1]),
        patch_(Product(window.kernel) * channels_),
        lines_(window.input[0] * depth_.input * height_.input),
        stretch_(EvenBlock(width_.input, std::max(4096 / channels_, 4 * width_.kernel))),
        shares_(threads.SharesFor(static_cast<double>(Product(window.input)))) {}

  void Run(const RunContext& context) const override {
    const int64_t stretches = CeilDiv(width_.input, stretch_);
    context.threads.ParallelFor(shares_, lines_ * stretches,
                                [&](int64_t task, int64_t end, int /*share*/) {
                                  for (; task < end; ++task) {
                                    const int64_t first = task % stretches * stretch_;
                                    RunStretch(context, task / stretches,
                                               {first, std::min(width_.input, first + stretch_)});
                                  }
                                });
  }

  std::string name() const override { return TargetInfo{HWY_TARGET}.KernelName("overlap_add"); }

 private:
  void RunStretch(const RunContext& context, int64_t line, Interval stretch) const {
    float* out = context.operand<float>(1) + line * width_.input * channels_;
    std::fill(out + stretch.begin * channels_, out + stretch.end * channels_, 0.0F);
    const int64_t plane = line / height_.input;
    for (int64_t tap = 0; tap < depth_.kernel * height_.kernel; ++tap) {
      const std::optional<int64_t> z = PixelAt(depth_, plane % depth_.input, tap / height_.kernel);
      const std::optional<int64_t> y = PixelAt(height_, line % height_.input, tap % height_.kernel);
      if (!z || !y) continue;
      const int64_t source = (plane / depth_.input * depth_.output + *z) * height_.output + *y;
      AddLine(context.operand<float>(0) + source * width_.output * patch_ +
                  tap * width_.kernel * channels_,
              out, stretch);
    }
  }

  // Neighbouring taps go as one run. Runs that overlap are kept far apart in time, so that no load
  // waits for a store.
  void AddLine(const float* patches, float* out, Interval stretch) const {
    const int64_t run = width_.dilation == 1 ? std::min(width_.stride, width_.kernel) : 1;
    for (int64_t tap = 0; tap < width_.kernel; tap += run) {
      const int64_t taps = std::min(run, width_.kernel - tap);
      for (int64_t x =
               std::max<int64_t>((stretch.begin - taps - width_.At(0, tap)) / width_.stride, 0);
           x < width_.output && width_.At(x, tap) < stretch.end; ++x) {
        const int64_t at = width_.At(x, tap), begin = std::max(at, stretch.begin);
        const int64_t count = (std::min(at + taps, stretch.end) - begin) * channels_;
        if (count <= 0) continue;
        const float* from = patches + x * patch_ + (tap + begin - at) * channels_;
        float* to = out + begin * channels_;
        int64_t i = 0;
        for (; i + kLanes <= count; i += kLanes)
          hn::StoreU(hn::Add(hn::LoadU(kTag, to + i), hn::LoadU(kTag, from + i)), kTag, to + i);
        for (; i < count; ++i) to[i] += from[i];
      }
    }
  }

  Axis depth_, height_, width_;
  int64_t channels_, patch_, lines_, stretch_;
  int shares_;
};

}  // namespace

KernelPtr OverlapAddOfTarget(const Window& window, const Threads& threads) {
  return std::make_unique<OverlapAddKernel>(window, threads);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(OverlapAddOfTarget);

KernelPtr PrepareOverlapAdd(const Window& window, const Threads& threads) {
  return HWY_DYNAMIC_DISPATCH(OverlapAddOfTarget)(window, threads);
}

}  // namespace isotrace::kernels
#endif
