// Vector functions with the special values of their scalar namesakes. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_MATH_INL_H_
#undef ISOTRACE_KERNELS_SIMD_MATH_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_MATH_INL_H_
#endif

#include <cstdint>
#include <limits>

#include "hwy/highway.h"

// Arrays of vectors stay in registers only if the loops over them are unrolled.
#define ISOTRACE_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, 16>;
using Vec = hn::Vec<Tag>;
inline constexpr Tag kTag;
inline constexpr int64_t kLanes = hn::MaxLanes(kTag);
// Where a target has features beyond the baseline's, GCC cannot construct a std::array of NEON's
// vectors.
template <typename V, size_t kCount>
using Registers = V[kCount];
// 32 vector registers, and not 16.
inline constexpr bool kHasManyRegisters = !HWY_ARCH_X86 || HWY_TARGET <= HWY_AVX3;
// Of a packed matrix.
inline constexpr int kPanelVectors = kHasManyRegisters ? 4 : 2;
inline constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <typename V>
inline constexpr bool kIsReal = hwy::IsFloat<hn::TFromV<V>>();

HWY_INLINE Vec Splat(float value) { return hn::Set(kTag, value); }

HWY_INLINE Vec LoadUpTo(const float* data, int64_t count) {
  return count >= kLanes ? hn::LoadU(kTag, data) : hn::LoadN(kTag, data, count);
}

HWY_INLINE void StoreUpTo(Vec x, float* data, int64_t count) {
  if (count >= kLanes) {
    hn::StoreU(x, kTag, data);
  } else {
    hn::StoreN(x, kTag, data, count);
  }
}

// From any narrower dtype to the type of `tag`.
template <typename D, typename V>
HWY_INLINE hn::Vec<D> Widened(D tag, V narrow) {
  const hn::Vec<D> x = hn::PromoteTo(tag, narrow);
  if constexpr (hwy::IsSame<hn::TFromV<V>, hwy::float16_t>() && HWY_ARCH_X86 &&
                HWY_TARGET > HWY_AVX2) {
    // With no instruction for it, Highway reads infinity and NaN as numbers from 2^16 on.
    return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(0x1p16F)), x, hn::Or(x, Splat(kInfinity)));
  }
  return x;
}

// The coefficients come in rising order.
template <typename V, typename... Rest>
HWY_INLINE V Polynomial(V x, hn::TFromV<V> first, Rest... rest) {
  const V constant = hn::Set(hn::DFromV<V>(), first);
  if constexpr (sizeof...(rest) == 0) {
    return constant;
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, constant);
  }
}

// NaN wins.
template <typename V>
HWY_INLINE V Maximum(V a, V b) {
  if constexpr (kIsReal<V>)
    return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::Add(a, b), hn::Max(a, b));
  return hn::Max(a, b);
}

template <typename V>
HWY_INLINE V Minimum(V a, V b) {
  if constexpr (kIsReal<V>)
    return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::Add(a, b), hn::Min(a, b));
  return hn::Min(a, b);
}

template <typename V>
HWY_INLINE V Relu(V x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(hn::DFromV<V>())), x);
}

// Keeps NaN. Neither bound is one.
HWY_INLINE Vec Clamp(Vec x, Vec low, Vec high) {
#if HWY_ARCH_X86
  // These instructions give their second operand if either is NaN.
  return hn::Min(high, hn::Max(low, x));
#else
  return Minimum(high, Maximum(low, x));
#endif
}

// x * 2^n for a whole n in [-252, 254].
HWY_INLINE Vec ScaleByPowerOfTwo(Vec x, Vec n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return hn::MulByFloorPow2(x, n);
#else
  const hn::RebindToSigned<Tag> ints;
  const auto biased = hn::Add(hn::ConvertInRangeTo(ints, n), hn::Set(ints, 2 * 127));
  const auto half = hn::ShiftRight<1>(biased);
  return hn::Mul(hn::Mul(x, hn::BitCast(kTag, hn::ShiftLeft<23>(half))),
                 hn::BitCast(kTag, hn::ShiftLeft<23>(hn::Sub(biased, half))));
#endif
}

// For x in [-104, 89]. The coefficients here and below are minimax fits of the relative error.
HWY_INLINE Vec ExpInRange(Vec x) {
  const Vec rounder = Splat(0x1.8p23F);
  const Vec n = hn::Sub(hn::MulAdd(x, Splat(1.44269504F), rounder), rounder);
  // ln 2 in two parts, of which the first multiplies exactly.
  const Vec r = hn::NegMulAdd(n, Splat(1.42860677e-6F), hn::NegMulAdd(n, Splat(0x1.62e4p-1F), x));
  const Vec power =
      Polynomial(r, 1, 1, 0.49999994F, 0.166665211F, 0.041668389F, 0.00836871564F, 0.00138146011F);
  return ScaleByPowerOfTwo(power, n);
}

// For x up to 89, with 0 below `least`. Masked softmax is full of such lanes, and letting them
// underflow would be slow.
HWY_INLINE Vec ExpAbove(Vec x, float least) {
  const auto vanishes = hn::Lt(x, Splat(least));
  return hn::IfThenZeroElse(vanishes, ExpInRange(hn::IfThenZeroElse(vanishes, x)));
}

HWY_INLINE Vec Exp(Vec x) { return ExpAbove(Clamp(x, Splat(-kInfinity), Splat(89)), -104); }

HWY_INLINE Vec Within(Vec x, float limit) { return Clamp(x, Splat(-limit), Splat(limit)); }

// These two are just above 1 at their limits, with any rounding, and so exactly 1 from there on.
HWY_INLINE Vec Erf(Vec x) {
  x = Within(x, 4);
  const Vec t = hn::Mul(x, x);
  const Vec p = Polynomial(t, 1.12837911F, 0.190406784F, 0.0527487695F, 0.00376563147F,
                           0.000284883194F, 2.05008701e-06F);
  const Vec q =
      Polynomial(t, 1, 0.502076328F, 0.114109248F, 0.0149692455F, 0.00116253924F, 3.80917372e-05F);
  return Within(hn::Mul(x, hn::Div(p, q)), 1);
}

HWY_INLINE Vec Tanh(Vec x) {
  x = Within(x, 9.5F);
  const Vec t = hn::Mul(x, x);
  const Vec p = Polynomial(t, 1, 0.133797199F, 0.00349403755F, 2.05835258e-05F, 1.33191271e-08F);
  const Vec q = Polynomial(t, 1, 0.467130363F, 0.025871085F, 0.000328309747F, 7.76204331e-07F);
  return Within(hn::Mul(x, hn::Div(p, q)), 1);
}

// 1 + e^-x. A power below e^-20 is lost in the sum, so none has to underflow.
HWY_INLINE Vec OnePlusExpMinus(Vec x) {
  return hn::Add(Splat(1), ExpInRange(Clamp(hn::Neg(x), Splat(-20), Splat(89))));
}

HWY_INLINE Vec Sigmoid(Vec x) {
  const Vec y = hn::Div(Splat(1), OnePlusExpMinus(x));
  // There e^-x overflows before the result vanishes.
  const auto is_tiny = hn::Lt(x, Splat(-87));
  if (HWY_LIKELY(hn::AllFalse(kTag, is_tiny))) return y;
  return hn::IfThenElse(is_tiny, Exp(x), y);
}

HWY_INLINE Vec Silu(Vec x) { return hn::Div(x, OnePlusExpMinus(x)); }

HWY_INLINE Vec HardSwish(Vec x) {
  return hn::Mul(hn::Mul(x, Clamp(hn::Add(x, Splat(3)), Splat(0), Splat(6))), Splat(1.0F / 6));
}

HWY_INLINE Vec Gelu(Vec x) {
  return hn::Mul(hn::Mul(x, Splat(0.5F)), hn::Add(Erf(hn::Mul(x, Splat(0.707106781F))), Splat(1)));
}

HWY_INLINE Vec GeluTanh(Vec x) {
  const Vec inner = hn::Mul(x, Polynomial(hn::Mul(x, x), 0.797884561F, 0.0356774081F));
  return hn::Mul(hn::Mul(x, Splat(0.5F)), hn::Add(Tanh(inner), Splat(1)));
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_MATH_INL_H_
