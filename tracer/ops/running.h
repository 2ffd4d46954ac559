// Reductions of every prefix along a dimension.
#ifndef ISOTRACE_TRACER_OPS_RUNNING_H_
#define ISOTRACE_TRACER_OPS_RUNNING_H_

#include <utility>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// Integers and bools give i64.
Tensor cumsum(const Operand& x, int64_t dim);
Tensor cumprod(const Operand& x, int64_t dim);

// These take a number of steps that is the logarithm of the greatest size that `dim` may have, and
// so guard a symbolic size to be at most 2^24.
Tensor logcumsumexp(const Operand& x, int64_t dim);
// The values, and the position of the last NaN or else of the last extremum so far.
std::pair<Tensor, Tensor> cummax(const Operand& x, int64_t dim);
std::pair<Tensor, Tensor> cummin(const Operand& x, int64_t dim);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_RUNNING_H_
