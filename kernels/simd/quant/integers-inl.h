// Reads the header of a group of integers. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_QUANT_INTEGERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_QUANT_INTEGERS_INL_H_
#undef ISOTRACE_KERNELS_SIMD_QUANT_INTEGERS_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_QUANT_INTEGERS_INL_H_
#endif

#include "hwy/highway.h"
#include "isotrace/kernels/simd/gemm/weight_format.h"
#include "isotrace/kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

inline constexpr hn::RebindToSigned<Tag> kInts;

HWY_INLINE Vec ScalesOf(const std::byte* group, const IntegerLayout& layout, int vector) {
  if (layout.has_f32_scales)
    return hn::LoadU(kTag, reinterpret_cast<const float*>(group) + vector * kLanes);
  const auto* halves = reinterpret_cast<const hwy::bfloat16_t*>(group) + vector * kLanes;
  return hn::PromoteTo(kTag, hn::LoadU(hn::Rebind<hwy::bfloat16_t, Tag>(), halves));
}

// They come with f32 scales.
HWY_INLINE Vec ZeroPointsOf(const std::byte* group, int vector) {
  return hn::LoadU(kTag, reinterpret_cast<const float*>(group) + kPanelWidth + vector * kLanes);
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_QUANT_INTEGERS_INL_H_
