// A pointwise op's Jacobians are diagonal, so one product with a partial derivative serves both
// forward and reverse mode.
#include <numbers>
#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {
namespace {

// y = op(a) or y = op(a, b), and a tangent or a cotangent `t` of y's dtype.
struct Point {
  const Tensor& a;
  const Tensor& b;
  const Tensor& y;
  const Tensor& t;
};

// Gives `t` times the derivative in one operand, or undefined for zero.
using Partial = Tensor (*)(const Point&);

Tensor One(const Point& p) { return p.t; }
Tensor MinusOne(const Point& p) { return -p.t; }

Tensor PowInBase(const Point& p) {
  if (p.b.type().is_number() && p.b.type().is_static()) {
    const double exponent = p.b.type().number().ToDouble();
    if (exponent == 0) return {};
    if (exponent == 1) return p.t;
    return p.t * ((exponent == 2 ? p.a : pow(p.a, exponent - 1)) * exponent);
  }
  // a^0 is flat at a = 0 too, where the formula would give 0 * inf.
  const Tensor exponent = to(p.b, p.y.dtype());
  return p.t * (exponent * pow(where(p.a == 0 && exponent == 0, 1, p.a), exponent - 1));
}

// 0^b is flat for b > 0.
Tensor PowInExponent(const Point& p) {
  const Tensor base = to(p.a, p.y.dtype());
  return p.t * (p.y * log(where(base == 0, 1, base)));
}

// The angle counts as flat at the origin.
Tensor OverSquaredRadius(const Point& p, const Tensor& numerator) {
  const Tensor squared = square(to(p.a, p.y.dtype())) + square(to(p.b, p.y.dtype()));
  return numerator / where(squared == 0, 1, squared);
}

// The two operands of a tied maximum or minimum share equally.
Tensor UnlessBeaten(const Point& p, const Tensor& beaten) {
  return where(beaten, 0, where(p.a == p.b, p.t * 0.5, p.t));
}

void AddPointwise(RuleTable& table, const Op& op, std::vector<Partial> partials) {
  const auto scale = [partials = std::move(partials)](const FinishedCall& c, size_t operand,
                                                      const Tensor& t) {
    return partials[operand]({c.input(0), c.call.inputs.back(), c.result(), t});
  };
  table[&op].vjp = [scale](const VjpCall& c) {
    return ForNeeded(c, [&](size_t i) { return scale(c, i, c.cotangent()); });
  };
  table[&op].jvp = [scale](const JvpCall& c) {
    Tensor total;
    for (size_t i = 0; i < c.tangents.size(); ++i) {
      if (!c.tangents[i].defined()) continue;
      total = Accumulate(total, scale(c, i, to(c.tangents[i], c.result().dtype())));
    }
    return Tensors{total};
  };
}

}  // namespace

void AddPointwiseDerivatives(RuleTable& table) {
  using P = const Point&;
  constexpr double kErfSlope = 2 * std::numbers::inv_sqrtpi;
  AddPointwise(table, prim::to, {One});
  AddPointwise(table, prim::neg, {MinusOne});
  AddPointwise(table, prim::abs, {[](P p) { return p.t * sign(p.a); }});
  AddPointwise(table, prim::exp, {[](P p) { return p.t * p.y; }});
  AddPointwise(table, prim::expm1, {[](P p) { return p.t * exp(p.a); }});
  AddPointwise(table, prim::log, {[](P p) { return p.t / p.a; }});
  AddPointwise(table, prim::log1p, {[](P p) { return p.t / (p.a + 1); }});
  AddPointwise(table, prim::log2, {[](P p) { return p.t / (p.a * std::numbers::ln2); }});
  AddPointwise(table, prim::log10, {[](P p) { return p.t / (p.a * std::numbers::ln10); }});
  AddPointwise(table, prim::sqrt, {[](P p) { return p.t / (p.y * 2); }});
  AddPointwise(table, prim::rsqrt, {[](P p) { return p.t * (p.y * p.y * p.y * -0.5); }});
  AddPointwise(table, prim::sin, {[](P p) { return p.t * cos(p.a); }});
  AddPointwise(table, prim::cos, {[](P p) { return p.t * -sin(p.a); }});
  AddPointwise(table, prim::tanh, {[](P p) { return p.t * (1 - p.y * p.y); }});
  AddPointwise(table, prim::sigmoid, {[](P p) { return p.t * ((1 - p.y) * p.y); }});
  AddPointwise(table, prim::erf, {[](P p) { return p.t * (exp(-(p.a * p.a)) * kErfSlope); }});

  AddPointwise(table, prim::add, {One, One});
  AddPointwise(table, prim::sub, {One, MinusOne});
  AddPointwise(table, prim::mul, {[](P p) { return p.t * p.b; }, [](P p) { return p.t * p.a; }});
  AddPointwise(table, prim::div,
               {[](P p) { return p.t / p.b; }, [](P p) { return p.t * -(p.y / p.b); }});
  AddPointwise(table, prim::remainder, {One, [](P p) { return p.t * -floor_divide(p.a, p.b); }});
  AddPointwise(table, prim::pow, {PowInBase, PowInExponent});
  AddPointwise(table, prim::atan2,
               {[](P p) { return OverSquaredRadius(p, p.t * p.b); },
                [](P p) { return OverSquaredRadius(p, -p.t * p.a); }});
  AddPointwise(table, prim::maximum,
               {[](P p) { return UnlessBeaten(p, p.a < p.b); },
                [](P p) { return UnlessBeaten(p, p.a > p.b); }});
  AddPointwise(table, prim::minimum,
               {[](P p) { return UnlessBeaten(p, p.a > p.b); },
                [](P p) { return UnlessBeaten(p, p.a < p.b); }});
  // `a` is the condition.
  AddPointwise(
      table, prim::where,
      {nullptr, [](P p) { return where(p.a, p.t, 0); }, [](P p) { return where(p.a, 0, p.t); }});

  for (const Op* op : {&prim::detach, &prim::sign, &prim::signbit, &prim::floor, &prim::ceil,
                       &prim::floor_divide, &prim::eq, &prim::ne, &prim::lt, &prim::le, &prim::gt,
                       &prim::ge, &prim::logical_not, &prim::logical_and, &prim::logical_or,
                       &prim::bitwise_and, &prim::bitwise_or, &prim::bitwise_xor, &prim::fold_in}) {
    table[op].zero_derivative = true;
  }
}

}  // namespace isotrace::transforms
