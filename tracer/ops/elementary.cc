#include "isotrace/tracer/ops/elementary.h"

#include <limits>
#include <numbers>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace {
namespace {

using internal::FloatingType;
using internal::Widen;

Tensor Tan(const Tensor& x) { return sin(x) / cos(x); }

// The factored form keeps its precision near 1 and -1.
Tensor OtherLeg(const Tensor& x) { return sqrt((1 - x) * (1 + x)); }
Tensor Asin(const Tensor& x) { return atan2(x, OtherLeg(x)); }
Tensor Acos(const Tensor& x) { return atan2(OtherLeg(x), x); }
Tensor Atan(const Tensor& x) { return atan2(x, 1); }

// Both go by way of x / 2, since exp(x) overflows before they do.
Tensor Sinh(const Tensor& x) {
  const Tensor up = expm1(x * 0.5), down = expm1(x * -0.5);
  return (up - down) * ((up + down) * 0.5 + 1);
}
Tensor Cosh(const Tensor& x) {
  const Tensor up = exp(x * 0.5), down = exp(x * -0.5);
  return up * 0.5 * up + down * 0.5 * down;
}

// Each branch sees only values that it suits, so that the other's derivative is never NaN.
Tensor Asinh(const Tensor& x) {
  const Tensor size = where(x < 0, -x, x);
  // From here on, x * x + 1 is x * x even in f64.
  const Tensor is_huge = size > 0x1p28;
  const Tensor modest = where(is_huge, 0, size), squared = modest * modest;
  const Tensor result = where(is_huge, log(where(is_huge, size, 1)) + std::numbers::ln2,
                              log1p(modest + squared / (sqrt(squared + 1) + 1)));
  return where(x < 0, -result, result);
}
Tensor Acosh(const Tensor& x) { return Asinh(sqrt((x - 1) * 0.5)) * 2; }
Tensor Atanh(const Tensor& x) { return (log1p(x) - log1p(-x)) * 0.5; }

Tensor Exp2(const Tensor& x) { return pow(2, x); }

Tensor Sinc(const Tensor& x) {
  const Tensor angle = where(x == 0, 1, x) * std::numbers::pi;
  return where(x == 0, 1, sin(angle) / angle);
}

Tensor Logit(const Tensor& given, std::optional<double> eps) {
  const DType dtype = FloatingType({given});
  Tensor x = Widen(given, dtype);
  if (eps && *eps >= 0) x = where(x < *eps, *eps, where(x > 1 - *eps, 1 - *eps, x));
  return to(log(x / (1 - x)), dtype);
}

// Scaling keeps the squares from overflowing and from vanishing.
Tensor Hypot(const Tensor& a, const Tensor& b) {
  ExpectFloating(a.type());
  const Tensor larger = detach(maximum(abs(a), abs(b))), scale = where(larger == 0, 1, larger);
  return where(isinf(a) || isinf(b), std::numeric_limits<double>::infinity(),
               sqrt(square(a / scale) + square(b / scale)) * scale);
}

Tensor LogAddExp(const Tensor& a, const Tensor& b) {
  if (IsComplex(a.dtype())) {
    const Tensor is_less = real(a) < real(b), greater = where(is_less, b, a);
    return greater + log1p(exp(where(a == b, 0, where(is_less, a, b) - greater)));
  }
  // Two equal infinities have no difference.
  const Tensor gap = where(isinf(a) && a == b, 0, abs(a - b));
  return maximum(a, b) + log1p(exp(-gap));
}

Tensor XLogY(const Tensor& x, const Tensor& y) {
  const Tensor has_logarithm = y > 0 && isfinite(y);
  return x * log(where(x == 0 && !has_logarithm && !isnan(y), 1, y));
}

// A circular function of z is its hyperbolic one of i z, over i. The same goes for their inverses.
template <Tensor (*kFormula)(const Operand&)>
Tensor Turned(const Tensor& z) {
  const Tensor y = kFormula(complex(-imag(z), real(z)));
  return complex(imag(y), -real(y));
}

Tensor ComplexCosh(const Tensor& z) { return cos(complex(-imag(z), real(z))); }

// Kahan's formulas, which are accurate up to the branch cuts.
Tensor ComplexAsin(const Tensor& z) {
  const Tensor below = sqrt(1 - z), above = sqrt(z + 1);
  return complex(atan2(real(z), real(below * above)), asinh(imag(conj(below) * above)));
}
Tensor ComplexAcos(const Tensor& z) {
  const Tensor below = sqrt(1 - z), above = sqrt(z + 1);
  return complex(atan2(real(below), real(above)) * 2, asinh(imag(conj(above) * below)));
}
Tensor ComplexAcosh(const Tensor& z) {
  const Tensor below = sqrt(z - 1), above = sqrt(z + 1);
  return complex(asinh(real(conj(below) * above)), atan2(imag(below), real(above)) * 2);
}

// Applies a formula in at least f32, and rounds its result once.
template <Tensor (*kFormula)(const Tensor&), Tensor (*kComplex)(const Tensor&) = kFormula>
Tensor Elementary(const Tensor& x) {
  const DType dtype = FloatingType({x});
  return to((IsComplex(dtype) ? kComplex : kFormula)(Widen(x, dtype)), dtype);
}

template <Tensor (*kFormula)(const Tensor&, const Tensor&)>
Tensor Binary(const Tensor& a, const Tensor& b) {
  const DType dtype = FloatingType({a, b});
  return to(kFormula(Widen(a, dtype), Widen(b, dtype)), dtype);
}

ISOTRACE_EARLY const CompositeOp kTan("tan(Tensor self)", Elementary<Tan, Turned<tanh>>);
ISOTRACE_EARLY const CompositeOp kAsin("asin(Tensor self)", Elementary<Asin, ComplexAsin>);
ISOTRACE_EARLY const CompositeOp kAcos("acos(Tensor self)", Elementary<Acos, ComplexAcos>);
ISOTRACE_EARLY const CompositeOp kAtan("atan(Tensor self)", Elementary<Atan, Turned<atanh>>);
ISOTRACE_EARLY const CompositeOp kSinh("sinh(Tensor self)", Elementary<Sinh, Turned<sin>>);
ISOTRACE_EARLY const CompositeOp kCosh("cosh(Tensor self)", Elementary<Cosh, ComplexCosh>);
ISOTRACE_EARLY const CompositeOp kAsinh("asinh(Tensor self)", Elementary<Asinh, Turned<asin>>);
ISOTRACE_EARLY const CompositeOp kAcosh("acosh(Tensor self)", Elementary<Acosh, ComplexAcosh>);
ISOTRACE_EARLY const CompositeOp kAtanh("atanh(Tensor self)", Elementary<Atanh>);
ISOTRACE_EARLY const CompositeOp kExp2("exp2(Tensor self)", Elementary<Exp2>);
ISOTRACE_EARLY const CompositeOp kSinc("sinc(Tensor self)", Elementary<Sinc>);
ISOTRACE_EARLY const CompositeOp kLogit("logit(Tensor self, float? eps)", Logit);
ISOTRACE_EARLY const CompositeOp kHypot("hypot(Tensor self, Tensor other)", Binary<Hypot>);
ISOTRACE_EARLY const CompositeOp kLogAddExp("logaddexp(Tensor self, Tensor other)",
                                            Binary<LogAddExp>);
ISOTRACE_EARLY const CompositeOp kXLogY("xlogy(Tensor self, Tensor other)", Binary<XLogY>);

}  // namespace

Tensor tan(const Operand& x) { return Apply(kTan, x); }
Tensor asin(const Operand& x) { return Apply(kAsin, x); }
Tensor acos(const Operand& x) { return Apply(kAcos, x); }
Tensor atan(const Operand& x) { return Apply(kAtan, x); }
Tensor sinh(const Operand& x) { return Apply(kSinh, x); }
Tensor cosh(const Operand& x) { return Apply(kCosh, x); }
Tensor asinh(const Operand& x) { return Apply(kAsinh, x); }
Tensor acosh(const Operand& x) { return Apply(kAcosh, x); }
Tensor atanh(const Operand& x) { return Apply(kAtanh, x); }
Tensor exp2(const Operand& x) { return Apply(kExp2, x); }
Tensor sinc(const Operand& x) { return Apply(kSinc, x); }
Tensor log2(const Operand& x) { return Apply(prim::log2, x); }
Tensor log10(const Operand& x) { return Apply(prim::log10, x); }
Tensor logit(const Operand& x, std::optional<double> eps) { return Apply(kLogit, x, eps); }

Tensor atan2(const Operand& y, const Operand& x) { return Apply(prim::atan2, y, x); }
Tensor hypot(const Operand& a, const Operand& b) { return Apply(kHypot, a, b); }
Tensor logaddexp(const Operand& a, const Operand& b) { return Apply(kLogAddExp, a, b); }
Tensor xlogy(const Operand& x, const Operand& y) { return Apply(kXLogY, x, y); }

}  // namespace isotrace
