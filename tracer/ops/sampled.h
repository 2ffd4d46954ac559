// Integrals and slopes of sampled functions. ops.h leaves them out.
#ifndef ISOTRACE_TRACER_OPS_SAMPLED_H_
#define ISOTRACE_TRACER_OPS_SAMPLED_H_

#include <cstdint>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// In each, `spacing` is a number or a tensor of rank 0 for even steps, or else the coordinates: a
// vector, or for the integrals a tensor that broadcasts with `y`.
Tensor trapezoid(const Operand& y, const Operand& spacing = 1, int64_t dim = -1);
Tensor cumulative_trapezoid(const Operand& y, const Operand& spacing = 1, int64_t dim = -1);
// Central differences, and at the ends one-sided ones of order 1 or 2.
Tensor gradient(const Operand& y, const Operand& spacing = 1, int64_t dim = -1,
                int64_t edge_order = 1);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_SAMPLED_H_
