// Fully connected layers.
#ifndef ISOTRACE_TRACER_OPS_NN_LINEAR_H_
#define ISOTRACE_TRACER_OPS_NN_LINEAR_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// x * weight^T + bias, with a weight of [out, in] or [in]. The bias broadcasts to the result.
Tensor linear(const Operand& x, const Operand& weight, const Operand& bias = {});

// a^T * weight[i] * b + bias[i] for each output feature i, with a weight of [out, in_a, in_b].
Tensor bilinear(const Operand& a, const Operand& b, const Operand& weight,
                const Operand& bias = {});

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_LINEAR_H_
