// Activation functions. All need a floating dtype, except relu, relu6, hardtanh and threshold.
#ifndef ISOTRACE_TRACER_OPS_NN_ACTIVATIONS_H_
#define ISOTRACE_TRACER_OPS_NN_ACTIVATIONS_H_

#include <string_view>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

Tensor relu(const Operand& x);
Tensor relu6(const Operand& x);
Tensor leaky_relu(const Operand& x, double negative_slope = 0.01);
// `weight` holds one slope, or one for each channel (dimension 1).
Tensor prelu(const Operand& x, const Operand& weight);
// `value` where x <= limit, and x elsewhere.
Tensor threshold(const Operand& x, const Scalar& limit, const Scalar& value);

Tensor hardtanh(const Operand& x, const Scalar& min = -1, const Scalar& max = 1);
Tensor hardsigmoid(const Operand& x);
Tensor hardswish(const Operand& x);
Tensor hardshrink(const Operand& x, double lambda = 0.5);
Tensor softshrink(const Operand& x, double lambda = 0.5);

// scale * x above 0, and scale * alpha * (exp(input_scale * x) - 1) elsewhere.
Tensor elu(const Operand& x, double alpha = 1, double scale = 1, double input_scale = 1);
Tensor celu(const Operand& x, double alpha = 1);
Tensor selu(const Operand& x);

Tensor silu(const Operand& x);
Tensor mish(const Operand& x);
// `approximate` is "none" or "tanh".
Tensor gelu(const Operand& x, std::string_view approximate = "none");
// It is x itself where beta * x exceeds `threshold`.
Tensor softplus(const Operand& x, double beta = 1, double threshold = 20);
Tensor log_sigmoid(const Operand& x);
// The first half along `dim`, times the sigmoid of the second.
Tensor glu(const Operand& x, int64_t dim = -1);

Tensor softmax(const Operand& x, int64_t dim);
Tensor log_softmax(const Operand& x, int64_t dim);
// A softmax in which a row of -inf gives zeros instead of NaN.
Tensor safe_softmax(const Operand& x, int64_t dim);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_ACTIVATIONS_H_
