// Ops that work element by element.
#ifndef ISOTRACE_TRACER_OPS_POINTWISE_H_
#define ISOTRACE_TRACER_OPS_POINTWISE_H_

#include <optional>
#include <string_view>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

Tensor neg(const Operand& x);
Tensor abs(const Operand& x);
Tensor sign(const Operand& x);
Tensor floor(const Operand& x);
Tensor ceil(const Operand& x);
Tensor trunc(const Operand& x);
Tensor frac(const Operand& x);
// A tie goes to the even neighbour.
Tensor round(const Operand& x, int64_t decimals = 0);
Tensor exp(const Operand& x);
Tensor expm1(const Operand& x);
Tensor log(const Operand& x);
Tensor log1p(const Operand& x);
Tensor sqrt(const Operand& x);
Tensor rsqrt(const Operand& x);
Tensor sin(const Operand& x);
Tensor cos(const Operand& x);
Tensor tanh(const Operand& x);
Tensor sigmoid(const Operand& x);
Tensor erf(const Operand& x);
Tensor logical_not(const Operand& x);
Tensor square(const Operand& x);
Tensor reciprocal(const Operand& x);
Tensor isnan(const Operand& x);
Tensor isinf(const Operand& x);
Tensor isfinite(const Operand& x);
// True for -0.0 and for a negative NaN too.
Tensor signbit(const Operand& x);
// By default an infinity becomes the nearest finite value.
Tensor nan_to_num(const Operand& x, double nan = 0, std::optional<double> posinf = {},
                  std::optional<double> neginf = {});
// The identity, with a derivative of zero.
Tensor detach(const Operand& x);
// Adds no op if `x` is a tensor of that dtype already.
Tensor to(const Operand& x, DType dtype);

// `div` is true division. `floor_divide` and `remainder` round down, as in Python.
Tensor add(const Operand& a, const Operand& b);
Tensor sub(const Operand& a, const Operand& b);
Tensor mul(const Operand& a, const Operand& b);
Tensor div(const Operand& a, const Operand& b);
Tensor floor_divide(const Operand& a, const Operand& b);
Tensor remainder(const Operand& a, const Operand& b);
Tensor pow(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);
Tensor logical_and(const Operand& a, const Operand& b);
Tensor logical_or(const Operand& a, const Operand& b);
Tensor logical_xor(const Operand& a, const Operand& b);

// a + alpha * b, and a - alpha * b.
Tensor add(const Operand& a, const Operand& b, const Operand& alpha);
Tensor sub(const Operand& a, const Operand& b, const Operand& alpha);
// `rounding_mode` is "floor" or "trunc".
Tensor div(const Operand& a, const Operand& b, std::string_view rounding_mode);
// The remainder with the sign of `a`, as in C.
Tensor fmod(const Operand& a, const Operand& b);
Tensor copysign(const Operand& magnitude, const Operand& sign);
// Unlike maximum and minimum, these prefer a number to NaN.
Tensor fmax(const Operand& a, const Operand& b);
Tensor fmin(const Operand& a, const Operand& b);
Tensor isclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);
// x + value * a * b, and x + value * a / b.
Tensor addcmul(const Operand& x, const Operand& a, const Operand& b, const Operand& value = 1);
Tensor addcdiv(const Operand& x, const Operand& a, const Operand& b, const Operand& value = 1);
Tensor lerp(const Operand& start, const Operand& end, const Operand& weight);

Tensor where(const Operand& condition, const Operand& a, const Operand& b);
Tensor masked_fill(const Operand& x, const Operand& mask, const Operand& value);
// Either bound may be `{}`.
Tensor clamp(const Operand& x, const Operand& min, const Operand& max = {});

inline Tensor operator-(const Operand& x) { return neg(x); }
inline Tensor operator!(const Operand& x) { return logical_not(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }
inline Tensor operator&&(const Operand& a, const Operand& b) { return logical_and(a, b); }
inline Tensor operator||(const Operand& a, const Operand& b) { return logical_or(a, b); }

// These rebind `a`. Other copies of it keep their value.
inline Tensor& operator+=(Tensor& a, const Operand& b) { return a = Operand(a, b.source()) + b; }
inline Tensor& operator-=(Tensor& a, const Operand& b) { return a = Operand(a, b.source()) - b; }
inline Tensor& operator*=(Tensor& a, const Operand& b) { return a = Operand(a, b.source()) * b; }
inline Tensor& operator/=(Tensor& a, const Operand& b) { return a = Operand(a, b.source()) / b; }

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_POINTWISE_H_
