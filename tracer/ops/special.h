// The functions of torch.special. Integers and bools give f32. ops.h leaves them out, since <cmath>
// has some of their names.
#ifndef ISOTRACE_TRACER_OPS_SPECIAL_H_
#define ISOTRACE_TRACER_OPS_SPECIAL_H_

#include <cstdint>
#include <string_view>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The logarithm of the gamma function's magnitude, and its derivatives.
Tensor lgamma(const Operand& x);
Tensor digamma(const Operand& x);
Tensor polygamma(int64_t n, const Operand& x);
// That of the multivariate gamma function of dimension `p`.
Tensor mvlgamma(const Operand& x, int64_t p);
// The regularised lower and upper incomplete gamma functions, and Hurwitz's zeta function. They
// have no derivative in their first operand.
Tensor igamma(const Operand& a, const Operand& x);
Tensor igammac(const Operand& a, const Operand& x);
Tensor zeta(const Operand& s, const Operand& q);

Tensor erfc(const Operand& x);
// exp(x * x) * erfc(x).
Tensor erfcx(const Operand& x);
Tensor erfinv(const Operand& x);
// The standard normal distribution function, its logarithm and its inverse.
Tensor ndtr(const Operand& x);
Tensor log_ndtr(const Operand& x);
Tensor ndtri(const Operand& x);

// -x * log(x), and x * log1p(y). Both are 0 where `x` is.
Tensor entr(const Operand& x);
Tensor xlog1py(const Operand& x, const Operand& y);

// The modified Bessel functions of the first kind, and with `e` those over exp(|x|).
Tensor i0(const Operand& x);
Tensor i0e(const Operand& x);
Tensor i1(const Operand& x);
Tensor i1e(const Operand& x);
// Those of the second kind, and those times exp(x).
Tensor modified_bessel_k0(const Operand& x);
Tensor modified_bessel_k1(const Operand& x);
Tensor scaled_modified_bessel_k0(const Operand& x);
Tensor scaled_modified_bessel_k1(const Operand& x);
Tensor bessel_j0(const Operand& x);
Tensor bessel_j1(const Operand& x);
Tensor bessel_y0(const Operand& x);
Tensor bessel_y1(const Operand& x);
Tensor spherical_bessel_j0(const Operand& x);
Tensor airy_ai(const Operand& x);

// `family` is "chebyshev_t", "chebyshev_u", "chebyshev_v", "chebyshev_w", "hermite_h",
// "hermite_he", "laguerre" or "legendre". The degree is truncated. A negative one gives 0, and one
// from 2^20 on NaN.
Tensor orthogonal_polynomial(std::string_view family, const Operand& x, const Operand& degree);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_SPECIAL_H_
