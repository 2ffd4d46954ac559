// Ops on how numbers are represented. ops.h leaves them out, since <cmath> and <numeric> have
// functions of these names.
#ifndef ISOTRACE_TRACER_OPS_BITS_H_
#define ISOTRACE_TRACER_OPS_BITS_H_

#include <utility>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// The same bytes in another dtype, which is not bool. A narrower one adds a last dimension, and a
// wider one takes it. Only between a complex dtype and that of its parts is there a derivative.
Tensor bitcast(const Operand& x, DType dtype);

// The neighbour of `from` in its dtype, on the side of `toward`.
Tensor nextafter(const Operand& from, const Operand& toward);
// A mantissa whose magnitude is in [0.5, 1), and an i32 exponent of 2.
std::pair<Tensor, Tensor> frexp(const Operand& x);
// x * 2^exponent.
Tensor ldexp(const Operand& x, const Operand& exponent);

// Of integers. Neither is negative, unless it overflows.
Tensor gcd(const Operand& a, const Operand& b);
Tensor lcm(const Operand& a, const Operand& b);

// The exclusive or of the elements as i64 or f64, as u64.
Tensor hash_tensor(const Operand& x, const DimList& dims = {}, bool keepdim = false);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_BITS_H_
