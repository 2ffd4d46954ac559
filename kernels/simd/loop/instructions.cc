// The table of instructions. An op joins fused loops, in the dtypes that its entry covers, by
// having an entry of its name.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "isotrace/kernels/reference/arithmetic.h"
#include "isotrace/kernels/reference/random.h"
#include "isotrace/kernels/simd/loop/tile.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/loop/instructions.cc"
#include "hwy/foreach_target.h"  // Before the headers that are compiled for each target.
//
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"
#include "isotrace/kernels/simd/loop/map-inl.h"
#include "isotrace/kernels/simd/loop/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace isotrace::kernels::HWY_NAMESPACE {
namespace {

using Doubles = VecOf<double>;

template <typename V>
HWY_INLINE V Like(V /*x*/, double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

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

constexpr double kLargest = std::numeric_limits<float>::max();
constexpr double kLeastNormal = std::numeric_limits<float>::min();
// Near larger multiples of pi, Highway's range reduction loses relative accuracy.
constexpr double kAngle = 1000;

// math-inl.h has these for f32.
using HWY_NAMESPACE::Erf, HWY_NAMESPACE::Exp, HWY_NAMESPACE::Sigmoid, HWY_NAMESPACE::Tanh;
HWY_INLINE Doubles Exp(Doubles x) { return ISOTRACE_ON(-700, 700, hn::Exp, std::exp, x); }
HWY_INLINE Doubles Tanh(Doubles x) {
  return ISOTRACE_ON(-kLargest, kLargest, hn::Tanh, std::tanh, x);
}
HWY_INLINE Doubles Erf(Doubles x) { return EachLane(x, std::erf); }
HWY_INLINE Doubles Sigmoid(Doubles x) {
  return hn::Div(Like(x, 1), hn::Add(Like(x, 1), Exp(hn::Neg(x))));
}

// Exact on powers of two, as Highway's is not.
template <typename D, typename V>
HWY_INLINE V BinaryLog(D tag, V x) {
  const V exponent = hn::GetExponent(hn::Mul(x, Like(x, std::numbers::sqrt2)));
  return hn::Add(exponent, hn::Log2(tag, hn::MulByFloorPow2(x, hn::Neg(exponent))));
}

// Exact on powers of ten. For that, f32 computes in f64 and f64 takes the C library's.
HWY_INLINE Doubles DecimalLog(Doubles x) { return EachLane(x, std::log10); }
HWY_INLINE Vec DecimalLog(Vec x) {
  const TagOf<double> wide;
  const auto half = [](Doubles y) HWY_ATTR {
    return hn::DemoteTo(hn::Half<Tag>(),
                        ISOTRACE_ON(kLeastNormal, kLargest, hn::Log10, std::log10, y));
  };
  return hn::Combine(kTag, half(hn::PromoteUpperTo(wide, x)), half(hn::PromoteLowerTo(wide, x)));
}

template <auto kReal, auto kInteger, typename T>
auto Either(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return kInteger(a, b);
  } else {
    return kReal(a, b);
  }
}

constexpr auto kRealPow = [](auto base, auto exponent) { return std::pow(base, exponent); };

// Cycles for an element.
constexpr double kCheap = 0.15, kSlow = 1, kScalar = 20;

}  // namespace

// A lambda does not inherit the target's attributes, so each has to repeat them.
#define ISOTRACE_X(result) [](auto x) HWY_ATTR { return result; }
#define ISOTRACE_XY(result) [](auto x, auto y) HWY_ATTR { return result; }
#define ISOTRACE_XYZ(result) [](auto x, auto y, auto z) HWY_ATTR { return result; }

absl::Span<const Instruction> InstructionsOfTarget() {
  using enum Form;
  using namespace reference;  // NOLINT(google-build-using-namespace): the table names many.
  static const std::array kTable = {
      Pointwise("neg", kAll, kCheap, ISOTRACE_X(hn::Neg(x))),
      Pointwise("abs", kAll, kCheap, ISOTRACE_X(hn::Abs(x))),
      Pointwise(
          "sign", kAll, kCheap,
          ISOTRACE_X(hn::Sub(Truth(x, hn::Gt(x, Like(x, 0))), Truth(x, hn::Lt(x, Like(x, 0)))))),
      Exact(Pointwise("signbit", kAll, kCheap, ISOTRACE_X(SignBit(x)))),
      Pointwise("floor", kAll, kCheap, ISOTRACE_X(WholeBelow(x))),
      Pointwise("ceil", kAll, kCheap, ISOTRACE_X(WholeAbove(x))),
      Pointwise("sqrt", kReals, kSlow, ISOTRACE_X(hn::Sqrt(x))),
      Pointwise("rsqrt", kReals, kSlow, ISOTRACE_X(hn::Div(Like(x, 1), hn::Sqrt(x)))),
      Pointwise("exp", kReals, kSlow, ISOTRACE_X(Exp(x))),
      Pointwise("expm1", kReals, kSlow, ISOTRACE_X(ISOTRACE_ON(-80, 80, hn::Expm1, std::expm1, x))),
      Pointwise("log", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(kLeastNormal, kLargest, hn::Log, std::log, x))),
      Pointwise("log2", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(kLeastNormal, kLargest / 2, BinaryLog, std::log2, x))),
      Pointwise("log10", kReals, kSlow, ISOTRACE_X(DecimalLog(x))),
      Pointwise("log1p", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(-0.99, 1e30, hn::Log1p, std::log1p, x))),
      Pointwise("sin", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(-kAngle, kAngle, hn::Sin, std::sin, x))),
      Pointwise("cos", kReals, kSlow,
                ISOTRACE_X(ISOTRACE_ON(-kAngle, kAngle, hn::Cos, std::cos, x))),
      Pointwise("tanh", kReals, kSlow, ISOTRACE_X(Tanh(x))),
      Pointwise("sigmoid", kReals, kSlow, ISOTRACE_X(Sigmoid(x))),
      Pointwise("erf", kReals, kSlow, ISOTRACE_X(Erf(x))),

      Pointwise("relu", kF32, kCheap, ISOTRACE_X(Relu(x))),
      Pointwise("silu", kF32, kSlow, ISOTRACE_X(Silu(x))),
      Pointwise("gelu:none", kF32, kSlow, ISOTRACE_X(Gelu(x))),
      Pointwise("gelu:tanh", kF32, kSlow, ISOTRACE_X(GeluTanh(x))),
      Pointwise("hardswish", kF32, kSlow, ISOTRACE_X(HardSwish(x))),

      Pointwise<kUnrolled>("add", kAll, kCheap, ISOTRACE_XY(hn::Add(x, y))),
      Pointwise<kUnrolled>("sub", kAll, kCheap, ISOTRACE_XY(hn::Sub(x, y))),
      Pointwise<kUnrolled>("mul", kAll, kCheap, ISOTRACE_XY(hn::Mul(x, y))),
      // With one rounding where the machine can. No op can have this name.
      Pointwise<kUnrolled>("mul+add", kF32, kCheap, ISOTRACE_XYZ(hn::MulAdd(x, y, z))),
      Pointwise("div", kReals, kSlow, ISOTRACE_XY(hn::Div(x, y))),
      Pointwise<kScalars>("floor_divide", kAll, kScalar,
                          ISOTRACE_XY((Either<RealFloorDivide, IntegerFloorDivide>(x, y)))),
      Pointwise<kScalars>("remainder", kAll, kScalar,
                          ISOTRACE_XY((Either<RealRemainder, IntegerRemainder>(x, y)))),
      Pointwise<kScalars>("pow", kAll, kScalar, ISOTRACE_XY((Either<kRealPow, IntegerPow>(x, y)))),
      Pointwise<kScalars>("atan2", kReals, kScalar, ISOTRACE_XY(std::atan2(x, y))),
      Pointwise<kScalars>("fold_in", kI64, kScalar, ISOTRACE_XY(FoldIn(x, y))),
      Exact(Pointwise("maximum", kAll, kCheap, ISOTRACE_XY(Maximum(x, y)))),
      Exact(Pointwise("minimum", kAll, kCheap, ISOTRACE_XY(Minimum(x, y)))),

      Exact(Pointwise("eq", kAll, kCheap, ISOTRACE_XY(Truth(x, hn::Eq(x, y))))),
      Exact(Pointwise("ne", kAll, kCheap, ISOTRACE_XY(Truth(x, hn::Not(hn::Eq(x, y)))))),
      Exact(Pointwise("lt", kAll, kCheap, ISOTRACE_XY(Truth(x, hn::Lt(x, y))))),
      Exact(Pointwise("le", kAll, kCheap, ISOTRACE_XY(Truth(x, hn::Le(x, y))))),
      Exact(Pointwise("gt", kAll, kCheap, ISOTRACE_XY(Truth(x, hn::Gt(x, y))))),
      Exact(Pointwise("ge", kAll, kCheap, ISOTRACE_XY(Truth(x, hn::Ge(x, y))))),
      Exact(Pointwise("where", kAll, kCheap, ISOTRACE_XYZ(hn::IfThenElse(IsZero(x), z, y)))),
      // A bool is 0 or 1 in a register of any type, so its bits combine as the truths do.
      Exact(Pointwise("logical_not", kAll, kCheap, ISOTRACE_X(Truth(x, IsZero(x))))),
      Exact(Pointwise("logical_and", kAll, kCheap, ISOTRACE_XY(hn::And(x, y)))),
      Exact(Pointwise("logical_or", kAll, kCheap, ISOTRACE_XY(hn::Or(x, y)))),
      Exact(Pointwise("bitwise_and", kAll, kCheap, ISOTRACE_XY(hn::And(x, y)))),
      Exact(Pointwise("bitwise_or", kAll, kCheap, ISOTRACE_XY(hn::Or(x, y)))),
      Exact(Pointwise("bitwise_xor", kAll, kCheap, ISOTRACE_XY(hn::Xor(x, y)))),

      Reducing<Sum>("sum", kAll, kCheap),
      Exact(Reducing<Extreme<true>>("amax", kAll, kCheap)),
      Exact(Reducing<Extreme<false>>("amin", kAll, kCheap)),
  };
  return kTable;
}

#undef ISOTRACE_ON
#undef ISOTRACE_X
#undef ISOTRACE_XY
#undef ISOTRACE_XYZ

}  // namespace isotrace::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace isotrace::kernels {

HWY_EXPORT(InstructionsOfTarget);

absl::Span<const Instruction> Instructions() {
  return HWY_DYNAMIC_DISPATCH(InstructionsOfTarget)();
}

const Instruction* FindInstruction(std::string_view name) {
  // Every instruction set has the same names in the same order.
  static const absl::NoDestructor positions([] {
    absl::flat_hash_map<std::string_view, size_t> by_name;
    for (const Instruction& instruction : Instructions())
      by_name.emplace(instruction.name, by_name.size());
    return by_name;
  }());
  const auto found = positions->find(name);
  return found == positions->end() ? nullptr : &Instructions()[found->second];
}

}  // namespace isotrace::kernels
#endif
