// Normalisation layers. A 16-bit input may have f32 weights and statistics.
#ifndef ISOTRACE_TRACER_OPS_NN_NORMALIZATION_H_
#define ISOTRACE_TRACER_OPS_NN_NORMALIZATION_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// A layer's output, with the mean and the reciprocal standard deviation that it used.
struct Normalized {
  Tensor output, mean, rstd;
};

// The gradients of a layer's operands.
struct LayerGradients {
  Tensor input, weight, bias;
};

// These normalise over the last dimensions, which must have `normalized_shape`.
Tensor layer_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight = {},
                  const Operand& bias = {}, double eps = 1e-5);
Tensor rms_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight = {},
                double eps = 1e-6);
Normalized native_layer_norm(const Operand& x, const Shape& normalized_shape,
                             const Operand& weight = {}, const Operand& bias = {},
                             double eps = 1e-5);
LayerGradients native_layer_norm_backward(const Operand& grad, const Operand& x,
                                          const Shape& normalized_shape, const Operand& mean,
                                          const Operand& rstd, const Operand& weight = {});

// The rest take [batch, channels, ...], with a weight and a bias for each channel. These normalise
// each group of channels of each example, and their statistics are [batch, groups].
Tensor group_norm(const Operand& x, int64_t groups, const Operand& weight = {},
                  const Operand& bias = {}, double eps = 1e-5);
Normalized native_group_norm(const Operand& x, int64_t groups, const Operand& weight = {},
                             const Operand& bias = {}, double eps = 1e-5);
LayerGradients native_group_norm_backward(const Operand& grad, const Operand& x,
                                          const Operand& mean, const Operand& rstd,
                                          const Operand& weight = {});

// Normalises each channel of each example.
Tensor instance_norm(const Operand& x, const Operand& weight = {}, const Operand& bias = {},
                     double eps = 1e-5);

// Normalises each channel by the given statistics, as in inference.
Tensor batch_norm(const Operand& x, const Operand& weight, const Operand& bias,
                  const Operand& running_mean, const Operand& running_var, double eps = 1e-5);
// Normalises each channel by the batch's own statistics, as in training.
Normalized native_batch_norm(const Operand& x, const Operand& weight = {}, const Operand& bias = {},
                             double eps = 1e-5);

// The running statistics after a training step on `x`, which ATen updates in place.
struct RunningStatistics {
  Tensor mean, var;
};
RunningStatistics batch_norm_update_stats(const Operand& x, const Operand& running_mean,
                                          const Operand& running_var, double momentum = 0.1);
RunningStatistics instance_norm_update_stats(const Operand& x, const Operand& running_mean,
                                             const Operand& running_var, double momentum = 0.1);

// The norm over every dimension but `dim`, which are kept with size 1. A `dim` of -1 gives the norm
// of the whole, as a scalar.
Tensor norm_except_dim(const Operand& v, int64_t order = 2, int64_t dim = 0);
// v * g / norm_except_dim(v, 2, dim).
Tensor weight_norm(const Operand& v, const Operand& g, int64_t dim = 0);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_NORMALIZATION_H_
