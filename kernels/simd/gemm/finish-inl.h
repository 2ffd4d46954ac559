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

// For one whole vector of channels. It stops short of a smooth activation, which is left
// to PanelRoutines::apply_smooth.
class ChannelFinish {
 public:
  HWY_INLINE ChannelFinish(const Finish& finish, int64_t channel)
      : scale_(finish.scale != nullptr ? hn::LoadU(kTag, finish.scale + channel) : Splat(1)),
        bias_(finish.bias != nullptr ? hn::LoadU(kTag, finish.bias + channel) : Splat(0)),
        low_(Splat(finish.activation.low)),
        high_(Splat(finish.activation.high)),
        before_(finish.before),
        after_(finish.activation.is_smooth() ? nullptr : finish.after) {}

  HWY_INLINE void Store(Vec x, float* out, int64_t offset) const {
    x = hn::MulAdd(x, scale_, bias_);
    if (before_ != nullptr) x = hn::Add(x, hn::LoadU(kTag, before_ + offset));
    x = Clamp(x, low_, high_);
    if (after_ != nullptr) x = hn::Add(x, hn::LoadU(kTag, after_ + offset));
    hn::StoreU(x, kTag, out + offset);
  }

 private:
  Vec scale_, bias_, low_, high_;
  const float* before_;
  const float* after_;
};

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_GEMM_FINISH_INL_H_
