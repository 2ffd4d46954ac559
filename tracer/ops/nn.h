// The layers of neural networks. An optional operand is left out with `{}`.
#ifndef ISOTRACE_TRACER_OPS_NN_H_
#define ISOTRACE_TRACER_OPS_NN_H_

#include <optional>
#include <string_view>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

Tensor relu(const Operand& x);
Tensor leaky_relu(const Operand& x, double negative_slope = 0.01);
Tensor silu(const Operand& x);
// `approximate` is "none" or "tanh".
Tensor gelu(const Operand& x, std::string_view approximate = "none");
Tensor softmax(const Operand& x, int64_t dim);
Tensor log_softmax(const Operand& x, int64_t dim);

// x * weight^T + bias, with a weight of [out, in].
Tensor linear(const Operand& x, const Operand& weight, const Operand& bias = {});

// Both normalise over the last dimensions, which must have `normalized_shape`.
Tensor layer_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight = {},
                  const Operand& bias = {}, double eps = 1e-5);
Tensor rms_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight = {},
                double eps = 1e-6);

// softmax(query * key^T * scale + mask) * value, over [..., length, width]. A bool mask keeps the
// keys where it is true, and a floating one is added. A row with no key left gives zeros. The scale
// is 1 / sqrt(width) by default.
Tensor scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                    const Operand& mask = {}, bool is_causal = false,
                                    std::optional<double> scale = {});

// Over [batch, channels, spatial...]. One value serves every spatial dimension.
Tensor conv1d(const Operand& x, const Operand& weight, const Operand& bias = {},
              const DimList& stride = 1, const DimList& padding = 0, const DimList& dilation = 1,
              int64_t groups = 1);
Tensor conv2d(const Operand& x, const Operand& weight, const Operand& bias = {},
              const DimList& stride = 1, const DimList& padding = 0, const DimList& dilation = 1,
              int64_t groups = 1);
Tensor conv3d(const Operand& x, const Operand& weight, const Operand& bias = {},
              const DimList& stride = 1, const DimList& padding = 0, const DimList& dilation = 1,
              int64_t groups = 1);
// The stride is the kernel size by default. An average counts the padding.
Tensor max_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0);
Tensor avg_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0);

// Both give the mean loss. `logits` are [classes], or [batch, classes, ...], and `target` holds the
// class of each example.
Tensor cross_entropy(const Operand& logits, const Operand& target);
Tensor mse_loss(const Operand& x, const Operand& target);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_H_
