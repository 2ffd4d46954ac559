#include "isotrace/kernels/simd/conv/unpooling.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/kernels/threading/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/conv/unpooling.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/highway.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

using Offsets = absl::Span<const int64_t>;

// For each of `count` channels, the position of the maximum in the window.
HWY_INLINE Vec PlaceOfMaximum(const float* image, Offsets window, int64_t count) {
  Vec best = LoadUpTo(image, count);
  Vec position = Splat(0);
  Vec place = position;
  for (const int64_t offset : window.subspan(1)) {
    const Vec x = LoadUpTo(image + offset, count);
    const auto wins = hn::Or(hn::Gt(x, best), hn::IsNaN(x));
    position = hn::Add(position, Splat(1));
    best = hn::IfThenElse(wins, x, best);
    place = hn::IfThenElse(wins, position, place);
  }
  return place;
}

template <Pooling kPooling>
HWY_INLINE void UnpoolChannels(const UnpoolingRow& row, int64_t whole, int64_t pooled,
                               int64_t count) {
  if constexpr (kPooling == Pooling::kMaxBackward) {
    const Vec gradient = LoadUpTo(row.gradient + pooled, count);
    Vec place = PlaceOfMaximum(row.image + whole, row.window, count);
    for (const int64_t at : row.window) {
      StoreUpTo(hn::IfThenElseZero(hn::Eq(place, Splat(0)), gradient), row.out + whole + at, count);
      place = hn::Sub(place, Splat(1));
    }
  } else {
    const Vec volume = Splat(static_cast<float>(row.window.size()));
    const Vec share = hn::Div(LoadUpTo(row.gradient + pooled, count), volume);
    for (const int64_t at : row.window) StoreUpTo(share, row.out + whole + at, count);
  }
}

template <Pooling kPooling>
void UnpoolRow(UnpoolingRow row) {
  for (int64_t i = 0; i < row.windows; ++i) {
    for (int64_t c = 0; c < row.channels; c += kLanes) {
      UnpoolChannels<kPooling>(row, row.whole + i * row.window_step + c,
                               row.pooled + i * row.channels + c, row.channels - c);
    }
  }
}

}  // namespace

UnpoolingRoutine UnpoolingRoutineOfTarget(Pooling pooling) {
  const TargetInfo target = {HWY_TARGET, kLanes};
  if (pooling == Pooling::kMaxBackward) return {target, UnpoolRow<Pooling::kMaxBackward>};
  return {target, UnpoolRow<Pooling::kAverageBackward>};
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(UnpoolingRoutineOfTarget);

namespace {

class UnpoolingKernel final : public Kernel {
 public:
  UnpoolingKernel(Pooling pooling, const Window& window, const Threads& threads)
      : routine_(HWY_DYNAMIC_DISPATCH(UnpoolingRoutineOfTarget)(pooling)),
        pooling_(pooling),
        channels_(window.input[1]),
        shares_(threads.SharesFor(static_cast<double>(Product(window.input)) / 2)) {
    const Extents image = ChannelsLast(window.input).strides;
    const Extents spatial(image.begin() + 2, image.end());
    for (int64_t i = 0; i < Product(window.kernel); ++i) {
      window_.push_back(OffsetOf(i, window.kernel, spatial, spatial.size()));
    }
    corners_ = {{window.output[0]}, {image[0]}};
    for (size_t i = 0; i < spatial.size(); ++i) {
      corners_.sizes.push_back(window.output[i + 2]);
      corners_.strides.push_back(spatial[i] * window.kernel[i]);
    }
  }

  void Run(const RunContext& context) const override {
    void* const* operands = context.operands;
    UnpoolingRow first{.window = window_,
                       .windows = corners_.sizes.back(),
                       .window_step = corners_.strides.back(),
                       .channels = channels_};
    first.gradient = static_cast<float*>(*operands++);
    if (pooling_ == Pooling::kMaxBackward) first.image = static_cast<float*>(*operands++);
    first.out = static_cast<float*>(*operands);
    const int64_t rows = corners_.numel() / first.windows;
    context.threads.ParallelFor(shares_, rows, [&](int64_t begin, int64_t end, int /*share*/) {
      UnpoolingRow row = first;
      for (int64_t i = begin; i < end; ++i) {
        row.whole = OffsetOf(i, corners_.sizes, corners_.strides, corners_.rank() - 1);
        row.pooled = i * row.windows * channels_;
        routine_.run(row);
      }
    });
  }

  std::string name() const override { return routine_.target.KernelName("unpooling"); }

 private:
  UnpoolingRoutine routine_;
  Pooling pooling_;
  int64_t channels_;
  int shares_;
  std::vector<int64_t> window_;  // From a window's first pixel to each of its pixels.
  Layout corners_;               // Of the windows' first pixels.
};

}  // namespace

bool UnpoolingTakes(const Window& window) {
  constexpr int64_t kMaxVolume = 16;
  for (size_t i = 0; i < window.kernel.size(); ++i) {
    if (window.stride[i] != window.kernel[i] || window.padding[i] != 0 ||
        window.input[i + 2] % window.kernel[i] != 0) {
      return false;
    }
  }
  return Product(window.kernel) <= kMaxVolume;
}

KernelPtr PrepareUnpooling(Pooling pooling, const Window& window, const Threads& threads) {
  if (!UnpoolingTakes(window)) return nullptr;
  return std::make_unique<UnpoolingKernel>(pooling, window, threads);
}

}  // namespace isotrace::kernels
#endif
