// The forms of dropout. Outside training each returns `x`.
#ifndef ISOTRACE_TRACER_OPS_NN_DROPOUT_H_
#define ISOTRACE_TRACER_OPS_NN_DROPOUT_H_

#include <utility>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// Zeroes each element with probability `p`, and scales the others to keep the mean.
Tensor dropout(const Operand& x, double p = 0.5, bool train = true);
// The result, and a mask that is true where an element was kept.
std::pair<Tensor, Tensor> native_dropout(const Operand& x, double p, bool train = true);
// Drops whole channels of [batch, channels, ...].
Tensor feature_dropout(const Operand& x, double p = 0.5, bool train = true);
// These keep a mean of 0 and a variance of 1, for networks with selu.
Tensor alpha_dropout(const Operand& x, double p = 0.5, bool train = true);
Tensor feature_alpha_dropout(const Operand& x, double p = 0.5, bool train = true);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_DROPOUT_H_
