#include "isotrace/tracer/ops/pointwise.h"

#include <cmath>
#include <limits>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"

namespace isotrace {
namespace {

ISOTRACE_EARLY const CompositeOp kSquare("square(Tensor self)",
                                         [](const Tensor& x) { return x * x; });

ISOTRACE_EARLY const CompositeOp kReciprocal("reciprocal(Tensor self)",
                                             [](const Tensor& x) { return 1 / x; });

ISOTRACE_EARLY const CompositeOp kIsNan("isnan(Tensor self)",
                                        [](const Tensor& x) { return ne(x, x); });

ISOTRACE_EARLY const CompositeOp kIsInf("isinf(Tensor self)", [](const Tensor& x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return x == kInfinity || x == -kInfinity;
});

ISOTRACE_EARLY const CompositeOp
    kMaskedFill("masked_fill(Tensor self, Tensor mask, Tensor value)",
                [](const Tensor& x, const Tensor& mask, const Tensor& value) {
                  // Promoting `x` to the value's dtype could round it.
                  const bool rounds = IsFloating(value.dtype()) && !IsFloating(x.dtype());
                  return to(where(mask, rounds ? to(value, x.dtype()) : value, x), x.dtype());
                });

// Unlike maximum and minimum, it passes the whole gradient at a bound.
ISOTRACE_EARLY const CompositeOp kClamp("clamp(Tensor self, Tensor? min, Tensor? max)",
                                        [](Tensor x, const Tensor& min, const Tensor& max) {
                                          if (!min.defined() && !max.defined())
                                            Fail("it needs a min or a max");
                                          const auto unless_nan = [](const Tensor& beyond,
                                                                     const Tensor& bound) {
                                            const bool plain =
                                                bound.type().is_number() &&
                                                (!IsFloating(bound.dtype()) ||
                                                 !std::isnan(bound.type().number().ToDouble()));
                                            return plain ? beyond : beyond || isnan(bound);
                                          };
                                          if (min.defined())
                                            x = where(unless_nan(x < min, min), min, x);
                                          if (max.defined())
                                            x = where(unless_nan(x > max, max), max, x);
                                          return x;
                                        });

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

}  // namespace isotrace
