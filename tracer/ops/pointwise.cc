#include "isotrace/tracer/ops/pointwise.h"

#include <cmath>
#include <limits>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace {
namespace {

using internal::FloatingType;
using internal::IsNumber;
using internal::Limits;
using internal::ResultType;
using internal::Widen;

using internal::kInfinity;

Tensor Square(const Tensor& x) { return x.dtype() == DType::kBool ? to(x, DType::kInt64) : x * x; }
Tensor Reciprocal(const Tensor& x) { return 1 / x; }
Tensor IsNan(const Tensor& x) { return ne(x, x); }
Tensor IsInf(const Tensor& x) {
  return IsComplex(x.dtype()) ? isinf(real(x)) || isinf(imag(x))
                              : x == kInfinity || x == -kInfinity;
}
Tensor IsFinite(const Tensor& x) {
  return IsComplex(x.dtype()) ? isfinite(real(x)) && isfinite(imag(x))
                              : x > -kInfinity && x < kInfinity;
}
Tensor Trunc(const Tensor& x) { return where(x < 0, ceil(x), floor(x)); }
Tensor Frac(const Tensor& x) { return x - trunc(x); }

// Each step is exact on the magnitude, which floor(x + 0.5) is not.
Tensor RoundToEven(const Tensor& x) {
  const Tensor size = abs(detach(x)), below = floor(size), rest = size - below;
  const Tensor is_odd = floor(below * 0.5) * 2 != below;
  const Tensor rounded = below + (rest > 0.5 || (rest == 0.5 && is_odd));
  return where(rounded == 0, detach(x) * 0, rounded * sign(x));
}

Tensor Round(const Tensor& x, int64_t decimals) {
  if (decimals == 0) return IsFloating(x.dtype()) ? RoundToEven(x) : floor(x);
  ExpectFloating(x.type());
  const Tensor wide = Widen(x, x.dtype());
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return to(decimals > 0 ? RoundToEven(wide * scale) / scale : RoundToEven(wide / scale) * scale,
            x.dtype());
}

Tensor NanToNum(const Tensor& x, double nan, std::optional<double> posinf,
                std::optional<double> neginf) {
  if (IsComplex(x.dtype())) return view_as_complex(NanToNum(view_as_real(x), nan, posinf, neginf));
  if (!IsFloating(x.dtype())) return x;
  const double greatest = Limits(x.dtype()).second.ToDouble();
  const Tensor finite = where(x == kInfinity, posinf.value_or(greatest),
                              where(x == -kInfinity, neginf.value_or(-greatest), x));
  return where(isnan(x), nan, finite);
}

Tensor LogicalXor(const Tensor& a, const Tensor& b) {
  return to(a, DType::kBool) != to(b, DType::kBool);
}

// `x` times a factor that has no say in the dtype.
Tensor Scaled(const Tensor& x, const Tensor& factor) {
  if (IsInexact(factor.dtype()) && !IsInexact(x.dtype())) Fail("integers need an integer factor");
  if (IsComplex(factor.dtype()) && !IsComplex(x.dtype())) Fail("real numbers need a real factor");
  return IsNumber(factor, 1) ? x : x * to(factor, x.dtype());
}

template <Tensor (*kCombine)(const Operand&, const Operand&)>
Tensor WithAlpha(const Tensor& a, const Tensor& b, const Tensor& alpha) {
  const DType dtype = ResultType({a, b});
  return to(kCombine(Widen(a, dtype), Scaled(Widen(b, dtype), alpha)), dtype);
}

Tensor AddCMul(const Tensor& x, const Tensor& a, const Tensor& b, const Tensor& value) {
  const DType dtype = ResultType({x, a, b});
  return to(Widen(x, dtype) + Scaled(Widen(a, dtype), value) * Widen(b, dtype), dtype);
}

Tensor AddCDiv(const Tensor& x, const Tensor& a, const Tensor& b, const Tensor& value) {
  const DType dtype = FloatingType({x, a, b});
  return to(Widen(x, dtype) + Scaled(Widen(a, dtype), value) / Widen(b, dtype), dtype);
}

// It measures from the nearer end, so that both ends are exact.
Tensor Lerp(const Tensor& start, const Tensor& end, const Tensor& weight) {
  const DType dtype = FloatingType({start, end, weight});
  const Tensor a = Widen(start, dtype), b = Widen(end, dtype), w = Widen(weight, dtype);
  const Tensor is_near = abs(w) < 0.5;
  return to(where(is_near, a, b) + where(is_near, w, w - 1) * (b - a), dtype);
}

// Whether rounding the integer quotient down, which left `rest`, moved it away from zero.
Tensor RoundsAway(const Tensor& a, const Tensor& b, const Tensor& rest) {
  return rest != 0 && (a < 0) != (b < 0);
}

Tensor TruncDivide(const Tensor& x, const Tensor& y) {
  const DType dtype = ResultType({x, y});
  if (IsFloating(dtype)) return trunc(x / y);
  const Tensor a = to(x, dtype), b = to(y, dtype);
  return floor_divide(a, b) + RoundsAway(a, b, a % b);
}

Tensor Fmod(const Tensor& x, const Tensor& y) {
  const DType dtype = ResultType({x, y});
  const Tensor a = to(x, dtype), b = to(y, dtype);
  if (!IsFloating(dtype)) {
    const Tensor rest = a % b;
    return where(RoundsAway(a, b, rest), rest - b, rest);
  }
  // The remainder of two magnitudes is exact.
  const Tensor size = where(a < 0, -a, a) % abs(b);
  return where(a < 0, -size, size);
}

Tensor Fmax(const Tensor& a, const Tensor& b) { return where(a >= b || isnan(b), a, b); }
Tensor Fmin(const Tensor& a, const Tensor& b) { return where(a <= b || isnan(b), a, b); }

Tensor IsClose(const Tensor& x, const Tensor& y, double rtol, double atol, bool equal_nan) {
  if (!(rtol >= 0 && atol >= 0)) Fail("the tolerances must not be negative");
  const DType dtype = FloatingType({x, y});
  const Tensor b = to(y, dtype), error = abs(to(x, dtype) - b);
  const Tensor close = x == y || (isfinite(error) && error <= abs(b * rtol) + atol);
  return equal_nan ? close || (isnan(x) && isnan(y)) : close;
}

Tensor MaskedFill(const Tensor& x, const Tensor& mask, const Tensor& value) {
  // Promoting `x` to the value's dtype could round it.
  const bool rounds = IsInexact(value.dtype()) && !IsInexact(x.dtype());
  return to(where(mask, rounds ? to(value, x.dtype()) : value, x), x.dtype());
}

// Unlike maximum and minimum, it passes the whole gradient at a bound.
Tensor Clamp(const Tensor& given, const Tensor& min, const Tensor& max) {
  if (!min.defined() && !max.defined()) Fail("it needs a min or a max");
  const auto unless_nan = [](const Tensor& beyond, const Tensor& bound) {
    const bool plain = bound.type().is_number() && (!IsFloating(bound.dtype()) ||
                                                    !std::isnan(bound.type().number().ToDouble()));
    return plain ? beyond : beyond || isnan(bound);
  };
  const DType dtype = ResultType({given, min, max});
  Tensor x = to(given, dtype);
  if (min.defined()) x = where(unless_nan(x < min, min), min, x);
  if (max.defined()) x = where(unless_nan(x > max, max), max, x);
  return to(x, dtype);
}

Tensor CopySign(const Tensor& magnitude, const Tensor& sign) {
  if (IsComplex(magnitude.dtype())) Fail("it is not defined for complex numbers");
  const Tensor size = abs(to(magnitude, FloatingType({magnitude, sign})));
  return where(signbit(sign), -size, size);
}

ISOTRACE_EARLY const CompositeOp kSquare("square(Tensor self)", Square);
ISOTRACE_EARLY const CompositeOp kReciprocal("reciprocal(Tensor self)", Reciprocal);
ISOTRACE_EARLY const CompositeOp kIsNan("isnan(Tensor self)", IsNan);
ISOTRACE_EARLY const CompositeOp kIsInf("isinf(Tensor self)", IsInf);
ISOTRACE_EARLY const CompositeOp kIsFinite("isfinite(Tensor self)", IsFinite);
ISOTRACE_EARLY const CompositeOp kTrunc("trunc(Tensor self)", Trunc);
ISOTRACE_EARLY const CompositeOp kFrac("frac(Tensor self)", Frac);
ISOTRACE_EARLY const CompositeOp kRound("round(Tensor self, int decimals)", Round);
ISOTRACE_EARLY const CompositeOp
    kNanToNum("nan_to_num(Tensor self, float nan, float? posinf, float? neginf)", NanToNum);
ISOTRACE_EARLY const CompositeOp kLogicalXor("logical_xor(Tensor self, Tensor other)", LogicalXor);
ISOTRACE_EARLY const CompositeOp kAddScaled("add_scaled(Tensor self, Tensor other, Tensor alpha)",
                                            WithAlpha<add>);
ISOTRACE_EARLY const CompositeOp kSubScaled("sub_scaled(Tensor self, Tensor other, Tensor alpha)",
                                            WithAlpha<sub>);
ISOTRACE_EARLY const CompositeOp
    kAddCMul("addcmul(Tensor self, Tensor tensor1, Tensor tensor2, Tensor value)", AddCMul);
ISOTRACE_EARLY const CompositeOp
    kAddCDiv("addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, Tensor value)", AddCDiv);
ISOTRACE_EARLY const CompositeOp kLerp("lerp(Tensor self, Tensor end, Tensor weight)", Lerp);
ISOTRACE_EARLY const CompositeOp kTruncDivide("trunc_divide(Tensor self, Tensor other)",
                                              TruncDivide);
ISOTRACE_EARLY const CompositeOp kFmod("fmod(Tensor self, Tensor other)", Fmod);
ISOTRACE_EARLY const CompositeOp kFmax("fmax(Tensor self, Tensor other)", Fmax);
ISOTRACE_EARLY const CompositeOp kFmin("fmin(Tensor self, Tensor other)", Fmin);
ISOTRACE_EARLY const CompositeOp
    kIsClose("isclose(Tensor self, Tensor other, float rtol, float atol, bool equal_nan)", IsClose);
ISOTRACE_EARLY const CompositeOp kMaskedFill("masked_fill(Tensor self, Tensor mask, Tensor value)",
                                             MaskedFill);
ISOTRACE_EARLY const CompositeOp kClamp("clamp(Tensor self, Tensor? min, Tensor? max)", Clamp);
ISOTRACE_EARLY const CompositeOp kCopySign("copysign(Tensor self, Tensor other)", CopySign);

}  // namespace

Tensor neg(const Operand& x) { return Apply(prim::neg, x); }
Tensor abs(const Operand& x) { return Apply(prim::abs, x); }
Tensor sign(const Operand& x) { return Apply(prim::sign, x); }
Tensor floor(const Operand& x) { return Apply(prim::floor, x); }
Tensor ceil(const Operand& x) { return Apply(prim::ceil, x); }
Tensor exp(const Operand& x) { return Apply(prim::exp, x); }
Tensor expm1(const Operand& x) { return Apply(prim::expm1, x); }
Tensor log(const Operand& x) { return Apply(prim::log, x); }
Tensor log1p(const Operand& x) { return Apply(prim::log1p, x); }
Tensor sqrt(const Operand& x) { return Apply(prim::sqrt, x); }
Tensor rsqrt(const Operand& x) { return Apply(prim::rsqrt, x); }
Tensor sin(const Operand& x) { return Apply(prim::sin, x); }
Tensor cos(const Operand& x) { return Apply(prim::cos, x); }
Tensor tanh(const Operand& x) { return Apply(prim::tanh, x); }
Tensor sigmoid(const Operand& x) { return Apply(prim::sigmoid, x); }
Tensor erf(const Operand& x) { return Apply(prim::erf, x); }
Tensor logical_not(const Operand& x) { return Apply(prim::logical_not, x); }
Tensor detach(const Operand& x) { return Apply(prim::detach, x); }
Tensor square(const Operand& x) { return Apply(kSquare, x); }
Tensor reciprocal(const Operand& x) { return Apply(kReciprocal, x); }
Tensor isnan(const Operand& x) { return Apply(kIsNan, x); }
Tensor isinf(const Operand& x) { return Apply(kIsInf, x); }
Tensor isfinite(const Operand& x) { return Apply(kIsFinite, x); }
Tensor trunc(const Operand& x) { return Apply(kTrunc, x); }
Tensor frac(const Operand& x) { return Apply(kFrac, x); }
Tensor round(const Operand& x, int64_t decimals) { return Apply(kRound, x, decimals); }
Tensor nan_to_num(const Operand& x, double nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  return Apply(kNanToNum, x, nan, posinf, neginf);
}

Tensor add(const Operand& a, const Operand& b) { return Apply(prim::add, a, b); }
Tensor sub(const Operand& a, const Operand& b) { return Apply(prim::sub, a, b); }
Tensor mul(const Operand& a, const Operand& b) { return Apply(prim::mul, a, b); }
Tensor div(const Operand& a, const Operand& b) { return Apply(prim::div, a, b); }
Tensor floor_divide(const Operand& a, const Operand& b) { return Apply(prim::floor_divide, a, b); }
Tensor remainder(const Operand& a, const Operand& b) { return Apply(prim::remainder, a, b); }
Tensor pow(const Operand& a, const Operand& b) { return Apply(prim::pow, a, b); }
Tensor maximum(const Operand& a, const Operand& b) { return Apply(prim::maximum, a, b); }
Tensor minimum(const Operand& a, const Operand& b) { return Apply(prim::minimum, a, b); }
Tensor eq(const Operand& a, const Operand& b) { return Apply(prim::eq, a, b); }
Tensor ne(const Operand& a, const Operand& b) { return Apply(prim::ne, a, b); }
Tensor lt(const Operand& a, const Operand& b) { return Apply(prim::lt, a, b); }
Tensor le(const Operand& a, const Operand& b) { return Apply(prim::le, a, b); }
Tensor gt(const Operand& a, const Operand& b) { return Apply(prim::gt, a, b); }
Tensor ge(const Operand& a, const Operand& b) { return Apply(prim::ge, a, b); }
Tensor logical_and(const Operand& a, const Operand& b) { return Apply(prim::logical_and, a, b); }
Tensor logical_or(const Operand& a, const Operand& b) { return Apply(prim::logical_or, a, b); }
Tensor logical_xor(const Operand& a, const Operand& b) { return Apply(kLogicalXor, a, b); }
Tensor fmod(const Operand& a, const Operand& b) { return Apply(kFmod, a, b); }
Tensor fmax(const Operand& a, const Operand& b) { return Apply(kFmax, a, b); }
Tensor fmin(const Operand& a, const Operand& b) { return Apply(kFmin, a, b); }

Tensor add(const Operand& a, const Operand& b, const Operand& alpha) {
  return IsNumber(alpha, 1) ? add(a, b) : Apply(kAddScaled, a, b, alpha);
}
Tensor sub(const Operand& a, const Operand& b, const Operand& alpha) {
  return IsNumber(alpha, 1) ? sub(a, b) : Apply(kSubScaled, a, b, alpha);
}

Tensor div(const Operand& a, const Operand& b, std::string_view rounding_mode) {
  if (rounding_mode == "floor") return floor_divide(a, b);
  if (rounding_mode == "trunc") return Apply(kTruncDivide, a, b);
  Fail("div: the rounding mode must be 'floor' or 'trunc', not '", rounding_mode, "'");
}

Tensor isclose(const Operand& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  return Apply(kIsClose, a, b, rtol, atol, equal_nan);
}
Tensor addcmul(const Operand& x, const Operand& a, const Operand& b, const Operand& value) {
  return Apply(kAddCMul, x, a, b, value);
}
Tensor addcdiv(const Operand& x, const Operand& a, const Operand& b, const Operand& value) {
  return Apply(kAddCDiv, x, a, b, value);
}
Tensor lerp(const Operand& start, const Operand& end, const Operand& weight) {
  return Apply(kLerp, start, end, weight);
}

Tensor to(const Operand& x, DType dtype) {
  if (x.type().is_tensor() && x.dtype() == dtype) return x;
  return Apply(prim::to, x, dtype);
}

Tensor where(const Operand& condition, const Operand& a, const Operand& b) {
  return Apply(prim::where, condition, a, b);
}

Tensor masked_fill(const Operand& x, const Operand& mask, const Operand& value) {
  return Apply(kMaskedFill, x, mask, value);
}

Tensor clamp(const Operand& x, const Operand& min, const Operand& max) {
  return Apply(kClamp, x, min, max);
}

Tensor signbit(const Operand& x) { return Apply(prim::signbit, x); }
Tensor copysign(const Operand& magnitude, const Operand& sign) {
  return Apply(kCopySign, magnitude, sign);
}

}  // namespace isotrace
