// The functions of the instructions that need more than a line. Included once per target.
#if defined(ISOTRACE_KERNELS_SIMD_LOOP_FUNCTIONS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef ISOTRACE_KERNELS_SIMD_LOOP_FUNCTIONS_INL_H_
#undef ISOTRACE_KERNELS_SIMD_LOOP_FUNCTIONS_INL_H_
#else
#define ISOTRACE_KERNELS_SIMD_LOOP_FUNCTIONS_INL_H_
#endif

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "isotrace/kernels/reference/arithmetic.h"
#include "isotrace/kernels/reference/random.h"
#include "isotrace/kernels/simd/loop/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {

using Doubles = VecOf<double>;

template <typename V, typename Mask>
HWY_INLINE V Truth(V like, Mask mask) {
  return hn::IfThenElseZero(mask, Like(like, 1));
}

template <typename V>
HWY_INLINE auto IsZero(V x) {
  return hn::Eq(x, Like(x, 0));
}

template <typename V>
HWY_INLINE V SignBit(V x) {
  const hn::DFromV<V> tag;
  const auto bits = hn::BitCast(hn::RebindToSigned<decltype(tag)>(), x);
  return Truth(x, hn::RebindMask(tag, hn::Lt(bits, Like(bits, 0))));
}

template <typename V>
HWY_INLINE V WholeBelow(V x) {
  if constexpr (kIsReal<V>) return hn::Floor(x);
  return x;
}

template <typename V>
HWY_INLINE V WholeAbove(V x) {
  if constexpr (kIsReal<V>) return hn::Ceil(x);
  return x;
}

template <typename V>
HWY_NOINLINE V EachLane(V x, hn::TFromV<V> (*function)(hn::TFromV<V>)) {
  HWY_ALIGN std::array<hn::TFromV<V>, kLanesOf<hn::TFromV<V>>> lanes;
  hn::Store(x, hn::DFromV<V>(), lanes.data());
  for (auto& lane : lanes) lane = function(lane);
  return hn::Load(hn::DFromV<V>(), lanes.data());
}

template <typename V>
HWY_INLINE bool AllWithin(V x, double low, double high) {
  return hn::AllTrue(hn::DFromV<V>(), hn::And(hn::Ge(x, Like(x, low)), hn::Le(x, Like(x, high))));
}

// Highway's functions hold on an interval only. The C library takes the rest, NaN included.
#define ISOTRACE_ON(low, high, vector_function, scalar_function, x)        \
  (AllWithin(x, low, high) ? vector_function(hn::DFromV<decltype(x)>(), x) \
                           : EachLane(x, scalar_function))

inline constexpr double kLargest = std::numeric_limits<float>::max();
inline constexpr double kLeastNormal = std::numeric_limits<float>::min();

// math-inl.h has these for f32.
HWY_INLINE Doubles Exp(Doubles x) { return ISOTRACE_ON(-700, 700, hn::Exp, std::exp, x); }
HWY_INLINE Doubles Tanh(Doubles x) {
  return ISOTRACE_ON(-kLargest, kLargest, hn::Tanh, std::tanh, x);
}
// Chebyshev fits: of erf(x) / x in x^2 up to 1, and from there of erfc(x) exp(x^2) in
// (x - 2.5) / (x + 2.5). From 6 on, erf rounds to 1.
HWY_INLINE Doubles Erf(Doubles x) {
  const Doubles size = Minimum(hn::Abs(x), Like(x, 6)), square = hn::Mul(size, size);
  const Doubles near = hn::Mul(
      size, Polynomial(square, 1.1283791670955126, -0.37612638903183543, 0.11283791670945006,
                       -0.02686617064323777, 0.0052239776071164225, -0.0008548325975389692,
                       0.00012055294904839707, -1.492473690741966e-05, 1.6447424703317362e-06,
                       -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10));
  const Doubles scaled = Polynomial(
      hn::Div(hn::Sub(size, Like(x, 2.5)), hn::Add(size, Like(x, 2.5))), 0.2108063640611436,
      -0.37173673394897294, 0.2517131932174488, -0.12503305237891782, 0.03992253907546523,
      -0.003993701160123029, -0.0026423659518134547, 0.0008759152875774328, 0.0002283799633257643,
      -0.00012887483134837842, -3.4175718896856294e-05, 1.8596747731144528e-05,
      7.499735050763299e-06, -2.2328516517555215e-06, -1.587633893127344e-06);
  const Doubles far = hn::NegMulAdd(scaled, hn::Exp(TagOf<double>(), hn::Neg(square)), Like(x, 1));
  return hn::CopySign(hn::IfThenElse(hn::Ge(size, Like(x, 1)), far, near), x);
}
HWY_INLINE Doubles Sigmoid(Doubles x) {
  return hn::Div(Like(x, 1), hn::Add(Like(x, 1), Exp(hn::Neg(x))));
}

// Applies a function of doubles. An integer result must be in range.
template <typename Function, typename V, typename... Others>
HWY_INLINE V InDoubles(Function function, V x, Others... others) {
  const hn::DFromV<V> tag;
  const TagOf<double> wide;
  if constexpr (sizeof(hn::TFromV<V>) == 8) {
    return hn::ConvertTo(tag, function(hn::ConvertTo(wide, x), hn::ConvertTo(wide, others)...));
  } else {
    const hn::Half<decltype(tag)> half;
    const auto upper = function(hn::PromoteUpperTo(wide, x), hn::PromoteUpperTo(wide, others)...);
    const auto lower = function(hn::PromoteLowerTo(wide, x), hn::PromoteLowerTo(wide, others)...);
    return hn::Combine(tag, hn::DemoteTo(half, upper), hn::DemoteTo(half, lower));
  }
}

// Near larger multiples of pi, Highway's range reduction loses relative accuracy. In f64 it has
// enough left for an f32.
template <bool kSine, typename V>
HWY_INLINE V Wave(V x) {
  const auto wave = [](auto angle) HWY_ATTR {
    const hn::DFromV<decltype(angle)> tag;
    return kSine ? hn::Sin(tag, angle) : hn::Cos(tag, angle);
  };
  if (HWY_LIKELY(AllWithin(x, -1000, 1000))) return wave(x);
  if constexpr (std::is_same_v<V, Vec>) {
    if (AllWithin(x, -1e6, 1e6)) return InDoubles(wave, x);
  }
  return kSine ? EachLane(x, std::sin) : EachLane(x, std::cos);
}

// A count beyond the type's bits, or below 0, leaves nothing but the sign of a shift to the right.
template <bool kLeft, typename V>
HWY_INLINE V Shifted(V x, V count) {
  const V last = Like(x, 8 * sizeof(hn::TFromV<V>) - 1);
  const auto is_beyond = hn::Or(hn::Gt(count, last), hn::Lt(count, Like(x, 0)));
  count = hn::IfThenElse(is_beyond, last, count);
  return kLeft ? hn::IfThenZeroElse(is_beyond, hn::Shl(x, count)) : hn::Shr(x, count);
}

// Exact on powers of two, as Highway's is not.
template <typename D, typename V>
HWY_INLINE V BinaryLog(D tag, V x) {
  const V exponent = hn::GetExponent(hn::Mul(x, Like(x, std::numbers::sqrt2)));
  return hn::Add(exponent, hn::Log2(tag, hn::MulByFloorPow2(x, hn::Neg(exponent))));
}

// Exact on powers of ten. For that, f32 computes in f64, and f64 takes the C library's near them.
HWY_INLINE Doubles DecimalLog(Doubles x) {
  const TagOf<double> tag;
  const Doubles y = hn::Log10(tag, x);
  const bool is_usual = AllWithin(x, kLeastNormal, kLargest) &&
                        AllWithin(hn::Abs(hn::Sub(y, hn::Round(y))), 1e-12, 1);
  return is_usual ? y : EachLane(x, std::log10);
}
HWY_INLINE Vec DecimalLog(Vec x) {
  return InDoubles(
      [](Doubles y)
          HWY_ATTR { return ISOTRACE_ON(kLeastNormal, kLargest, hn::Log10, std::log10, y); },
      x);
}

// Between two zeros, Highway's ignores the sign of x.
template <typename V>
HWY_INLINE V Angle(V y, V x) {
  const V side = hn::IfThenElse(hn::And(IsZero(x), IsZero(y)), hn::CopySign(Like(x, 1), x), x);
  return hn::Atan2(hn::DFromV<V>(), y, side);
}

// A result, and the lanes in which it is right.
template <typename V>
struct Attempt {
  V result;
  hn::Mask<hn::DFromV<V>> right;
};

template <typename V>
HWY_INLINE auto IsBelow(V x, double magnitude) {
  return hn::And(hn::Lt(x, Like(x, magnitude)), hn::Gt(x, Like(x, -magnitude)));
}

// Floor division, or its remainder.
template <bool kQuotient>
struct Division {
  template <typename T>
  auto operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return (kQuotient ? reference::IntegerFloorDivide : reference::IntegerRemainder)(a, b);
    } else {
      return (kQuotient ? reference::RealFloorDivide : reference::RealRemainder)(a, b);
    }
  }

  // Below 2^52, rounding never takes a quotient of doubles across an integer.
  template <typename V>
    requires(!kIsReal<V>)
  static HWY_INLINE Attempt<V> Try(V a, V b) {
    const double limit = sizeof(hn::TFromV<V>) == 8 ? 0x1p52 : 0x1p31 - 1;
    const V quotient =
        InDoubles([](Doubles x, Doubles y) HWY_ATTR { return hn::Floor(hn::Div(x, y)); }, a, b);
    return {kQuotient ? quotient : hn::Sub(a, hn::Mul(quotient, b)),
            hn::AndNot(IsZero(b), hn::And(IsBelow(a, limit), IsBelow(b, limit)))};
  }

  // A fused multiply-add gives fmod exactly, unless the quotient is off, which its range shows.
  template <typename V>
    requires(kIsReal<V>)
  static HWY_INLINE Attempt<V> Try(V a, V b) {
    const V ratio = hn::Div(a, b), whole = hn::Trunc(ratio), rest = hn::NegMulAdd(whole, b, a);
    const V size = hn::Xor(rest, hn::And(a, Like(a, -0.0)));
    const auto right = hn::And(hn::And(hn::Ge(size, Like(a, 0)), hn::Lt(size, hn::Abs(b))),
                               IsBelow(whole, HWY_NATIVE_FMA ? 0x1p23 : 0));
    const auto wraps = hn::AndNot(IsZero(rest), hn::IsNegative(hn::Xor(a, b)));
    return {kQuotient ? hn::MaskedSubOr(whole, wraps, whole, Like(a, 1))
                      : hn::MaskedAddOr(hn::CopySign(rest, a), wraps, rest, b),
            right};
  }
};

struct Power {
  template <typename T>
  auto operator()(T base, T exponent) const {
    if constexpr (std::is_integral_v<T>) {
      return reference::IntegerPow(base, exponent);
    } else {
      return std::pow(base, exponent);
    }
  }

  template <typename V>
    requires(!kIsReal<V>)
  static HWY_INLINE Attempt<V> Try(V base, V exponent) {
    const auto right = hn::Ge(exponent, Like(base, 0));
    V power = Like(base, 1);
    for (V bits = hn::IfThenElseZero(right, exponent); !hn::AllTrue(hn::DFromV<V>(), IsZero(bits));
         bits = hn::ShiftRight<1>(bits), base = hn::Mul(base, base)) {
      power = hn::MaskedMulOr(power, hn::TestBit(bits, Like(bits, 1)), power, base);
    }
    return {power, right};
  }

  // With base = m 2^e and s = (m - 1) / (m + 1), its logarithm is e log(2) + 2 atanh(s), kept as a
  // sum of two doubles. An exponent with few bits could give an exact result, and so is not tried.
  static HWY_INLINE Attempt<Doubles> Try(Doubles base, Doubles y) {
    const auto real = [&](double value) HWY_ATTR { return Like(y, value); };
    const Doubles e = hn::GetExponent(hn::Mul(base, real(std::numbers::sqrt2)));
    const Doubles f = hn::Sub(hn::MulByFloorPow2(base, hn::Neg(e)), real(1));
    const Doubles inverse = hn::Div(real(1), hn::Add(f, real(2))), s = hn::Mul(f, inverse),
                  z = hn::Mul(s, s);
    const Doubles s_low = hn::Mul(hn::NegMulAdd(s, f, hn::NegMulAdd(s, real(2), f)), inverse);
    const Doubles series = Polynomial(z, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13, 1. / 15,
                                      1. / 17, 1. / 19, 1. / 21, 1. / 23);
    const Doubles half_tail = hn::MulAdd(z, hn::MulAdd(s, series, s_low), s_low);
    // The first part of log(2) has so few bits that this product is exact.
    const Doubles whole = hn::Mul(e, real(0x1.62e42feep-1)), high = hn::MulAdd(s, real(2), whole);
    const Doubles low =
        hn::Add(hn::MulAdd(s, real(2), hn::Sub(whole, high)),
                hn::MulAdd(half_tail, real(2), hn::Mul(e, real(0x1.a39ef35793c76p-33))));
    const Doubles power = hn::MulAdd(y, high, hn::Mul(y, low));
    const Doubles rest = hn::MulAdd(y, low, hn::MulSub(y, high, power));
    const Doubles result = hn::Exp(TagOf<double>(), power), scaled = hn::Mul(y, real(1024));
    const auto is_usual = hn::And(hn::Gt(base, real(HWY_NATIVE_FMA ? 0x1p-1000 : kInfinity)),
                                  hn::Lt(base, real(0x1p1000)));
    return {hn::MulAdd(result, rest, result),
            hn::And(hn::And(is_usual, hn::Ne(hn::Floor(scaled), scaled)),
                    hn::And(IsBelow(power, 700), IsBelow(hn::Mul(y, s), 32)))};
  }

  static HWY_INLINE Attempt<Vec> Try(Vec base, Vec exponent) {
    const auto of_magnitudes = [](Doubles x, Doubles y) HWY_ATTR {
      const TagOf<double> tag;
      const Doubles logarithm = hn::Mul(y, hn::Log(tag, x));
      return hn::Exp(tag, hn::Clamp(logarithm, Like(x, -200), Like(x, 200)));
    };
    const auto is_zero = IsZero(base), is_whole = hn::Eq(hn::Floor(exponent), exponent);
    const Vec half = hn::Mul(exponent, Splat(0.5F));
    const Vec size = hn::IfThenZeroElse(is_zero, InDoubles(of_magnitudes, hn::Abs(base), exponent));
    const auto is_odd = hn::And(is_whole, hn::Ne(hn::Floor(half), half));
    const auto is_usual =
        hn::Or(hn::Gt(base, Splat(0)),
               hn::Or(hn::AndNot(is_zero, is_whole), hn::And(is_zero, hn::Gt(exponent, Splat(0)))));
    return {hn::IfThenElse(is_odd, hn::CopySign(size, base), size),
            hn::And(is_usual, hn::And(hn::IsFinite(base), hn::IsFinite(exponent)))};
  }
};

// reference::MixBits.
template <typename V>
HWY_INLINE V MixBits(V x) {
  const hn::RebindToUnsigned<hn::DFromV<V>> tag;
  auto bits = hn::BitCast(tag, x);
  for (const auto& [shift, factor] : reference::kMixRounds)
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRightSame(bits, shift)), hn::Set(tag, factor));
  return hn::BitCast(hn::DFromV<V>(), hn::Xor(bits, hn::ShiftRight<reference::kLastShift>(bits)));
}

// reference::RandomBits, for a key that is mixed already.
template <typename V>
HWY_INLINE V RandomBits(V mixed_key, V index) {
  const V step = hn::Set(hn::DFromV<V>(), static_cast<int64_t>(reference::kGoldenStep));
  return MixBits(hn::Add(mixed_key, hn::Mul(hn::Add(index, Like(index, 1)), step)));
}

template <typename V>
HWY_INLINE V FoldIn(V key, V data) {
  return RandomBits(MixBits(hn::Xor(key, hn::Set(hn::DFromV<V>(), reference::kFoldSalt))), data);
}

template <typename V>
HWY_INLINE V TopBits(V x, V count) {
  const hn::RebindToUnsigned<hn::DFromV<V>> tag;
  return hn::BitCast(hn::DFromV<V>(),
                     hn::Shr(hn::BitCast(tag, x), hn::BitCast(tag, hn::Sub(Like(x, 64), count))));
}

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_FUNCTIONS_INL_H_
