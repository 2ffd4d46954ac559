// The elementary functions beyond those of pointwise.h. Integers and bools give f32.
#ifndef ISOTRACE_TRACER_OPS_ELEMENTARY_H_
#define ISOTRACE_TRACER_OPS_ELEMENTARY_H_

#include <optional>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

Tensor tan(const Operand& x);
Tensor asin(const Operand& x);
Tensor acos(const Operand& x);
Tensor atan(const Operand& x);
Tensor sinh(const Operand& x);
Tensor cosh(const Operand& x);
Tensor asinh(const Operand& x);
Tensor acosh(const Operand& x);
Tensor atanh(const Operand& x);
Tensor exp2(const Operand& x);
Tensor log2(const Operand& x);
Tensor log10(const Operand& x);
// sin(pi * x) / (pi * x), and 1 at 0.
Tensor sinc(const Operand& x);
// log(x / (1 - x)), with `x` first clamped to [eps, 1 - eps].
Tensor logit(const Operand& x, std::optional<double> eps = {});

Tensor atan2(const Operand& y, const Operand& x);
Tensor hypot(const Operand& a, const Operand& b);
// log(exp(a) + exp(b)), without overflow.
Tensor logaddexp(const Operand& a, const Operand& b);
// x * log(y), and 0 where `x` is 0 and `y` is not NaN.
Tensor xlogy(const Operand& x, const Operand& y);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_ELEMENTARY_H_
