#include "isotrace/tracer/ops/special.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <string>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::FloatingType, internal::Widen;
using std::numbers::sqrt2;

using internal::kInfinity;

template <typename... Operands>
Tensor Special(const char* function, const Operands&... operands) {
  return Apply(prim::special, operands..., function);
}

Tensor MvLgamma(const Tensor& x, int64_t p) {
  if (p < 1) Fail("the dimension must be at least 1, not ", p);
  const DType dtype = FloatingType({x});
  const Tensor wide = Widen(x, dtype), halves = arange(p, wide.dtype()) * 0.5;
  const double pairs = static_cast<double>(p) * static_cast<double>(p - 1) / 2;
  return to(sum(lgamma(unsqueeze(wide, -1) - halves), -1) + pairs / 2 * std::log(std::numbers::pi),
            dtype);
}

Tensor Ndtr(const Tensor& x) { return erfc(x / -sqrt2) * 0.5; }

// Each branch sees only values that it suits, so that the other's derivative is never NaN.
Tensor LogNdtr(const Tensor& x) {
  const Tensor is_low = x < -1, low = where(is_low, x, -1) / -sqrt2;
  return where(is_low, log(erfcx(low) * 0.5) - low * low, log1p(-Ndtr(-where(is_low, 0, x))));
}

Tensor Entr(const Tensor& x) { return where(x < 0, -kInfinity, -xlogy(x, x)); }

Tensor SphericalJ0(const Tensor& x) {
  const Tensor safe = where(x == 0 || isinf(x), 1, x);
  return where(isinf(x), 0, where(x == 0, 1, sin(safe) / safe));
}

// Applies a formula in at least f32, and rounds its result once.
template <Tensor (*kFormula)(const Tensor&)>
Tensor Unary(const Tensor& x) {
  const DType dtype = FloatingType({x});
  return to(kFormula(Widen(x, dtype)), dtype);
}

Tensor XLog1pY(const Tensor& a, const Tensor& b) {
  const DType dtype = FloatingType({a, b});
  const Tensor x = Widen(a, dtype), y = Widen(b, dtype);
  return to(x * log1p(where(x == 0 && (y <= -1 || isinf(y)), 0, y)), dtype);
}

ISOTRACE_EARLY const CompositeOp kMvLgamma("iso::mvlgamma(Tensor self, int p)", MvLgamma);
ISOTRACE_EARLY const CompositeOp kNdtr("iso::ndtr(Tensor self)", Unary<Ndtr>);
ISOTRACE_EARLY const CompositeOp kLogNdtr("iso::log_ndtr(Tensor self)", Unary<LogNdtr>);
ISOTRACE_EARLY const CompositeOp kEntr("iso::entr(Tensor self)", Unary<Entr>);
ISOTRACE_EARLY const CompositeOp kSphericalJ0("iso::spherical_bessel_j0(Tensor self)",
                                              Unary<SphericalJ0>);
ISOTRACE_EARLY const CompositeOp kXLog1pY("iso::xlog1py(Tensor self, Tensor other)", XLog1pY);

}  // namespace

Tensor lgamma(const Operand& x) { return Special("lgamma", x); }
Tensor erfc(const Operand& x) { return Special("erfc", x); }
Tensor erfcx(const Operand& x) { return Special("erfcx", x); }
Tensor erfinv(const Operand& x) { return Special("erfinv", x); }
Tensor ndtri(const Operand& x) { return Special("ndtri", x); }
Tensor i0(const Operand& x) { return Special("i0", x); }
Tensor i0e(const Operand& x) { return Special("i0e", x); }
Tensor i1(const Operand& x) { return Special("i1", x); }
Tensor i1e(const Operand& x) { return Special("i1e", x); }
Tensor modified_bessel_k0(const Operand& x) { return Special("k0", x); }
Tensor modified_bessel_k1(const Operand& x) { return Special("k1", x); }
Tensor scaled_modified_bessel_k0(const Operand& x) { return Special("k0e", x); }
Tensor scaled_modified_bessel_k1(const Operand& x) { return Special("k1e", x); }
Tensor bessel_j0(const Operand& x) { return Special("j0", x); }
Tensor bessel_j1(const Operand& x) { return Special("j1", x); }
Tensor bessel_y0(const Operand& x) { return Special("y0", x); }
Tensor bessel_y1(const Operand& x) { return Special("y1", x); }
Tensor airy_ai(const Operand& x) { return Special("airy_ai", x); }

Tensor digamma(const Operand& x) { return polygamma(0, x); }
Tensor polygamma(int64_t n, const Operand& x) {
  if (n < 0) Fail("polygamma: the order must not be negative, but is ", n);
  return Special("polygamma", Tensor::Number(n), x);
}
Tensor igamma(const Operand& a, const Operand& x) { return Special("igamma", a, x); }
Tensor igammac(const Operand& a, const Operand& x) { return Special("igammac", a, x); }
Tensor zeta(const Operand& s, const Operand& q) { return Special("zeta", s, q); }
Tensor orthogonal_polynomial(std::string_view family, const Operand& x, const Operand& degree) {
  return Special(std::string(family).c_str(), x, degree, Tensor::Number(0));
}

Tensor mvlgamma(const Operand& x, int64_t p) { return Apply(kMvLgamma, x, p); }
Tensor ndtr(const Operand& x) { return Apply(kNdtr, x); }
Tensor log_ndtr(const Operand& x) { return Apply(kLogNdtr, x); }
Tensor entr(const Operand& x) { return Apply(kEntr, x); }
Tensor spherical_bessel_j0(const Operand& x) { return Apply(kSphericalJ0, x); }
Tensor xlog1py(const Operand& x, const Operand& y) { return Apply(kXLog1pY, x, y); }

}  // namespace isotrace
