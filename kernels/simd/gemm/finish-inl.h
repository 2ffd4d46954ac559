// Applies a Finish to vectors. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_GEMM_FINISH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_GEMM_FINISH_INL_H_
#undef ISOTRACE_KERNELS_SIMD_GEMM_FINISH_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_GEMM_FINISH_INL_H_
#endif

#include "hwy/highway.h"
#include "isotrace/kernels/simd/gemm/finish.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

// For a vector of channels, or the first `count` of them. It stops short of a smooth activation,
// which is left to PanelRoutines::apply_smooth.
class ChannelFinish {
 public:
  HWY_INLINE ChannelFinish(const Finish& finish, int64_t channel, int64_t count = kLanes)
      : scale_(finish.scale != nullptr ? LoadUpTo(finish.scale + channel, count) : Splat(1)),
        bias_(finish.bias != nullptr ? LoadUpTo(finish.bias + channel, count) : Splat(0)),
        low_(Splat(finish.activation.low)),
        high_(Splat(finish.activation.high)),
        before_(finish.before),
        after_(finish.activation.is_smooth() ? nullptr : finish.after),
        count_(count) {}

  HWY_INLINE void Store(Vec x, float* out, int64_t offset) const {
    x = hn::MulAdd(x, scale_, bias_);
    if (before_ != nullptr) x = hn::Add(x, LoadUpTo(before_ + offset, count_));
    x = Clamp(x, low_, high_);
    if (after_ != nullptr) x = hn::Add(x, LoadUpTo(after_ + offset, count_));
    StoreUpTo(x, out + offset, count_);
  }

 private:
  Vec scale_, bias_, low_, high_;
  const float* before_;
  const float* after_;
  int64_t count_;
};

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_FINISH_INL_H_
