// Pooling to given spatial sizes, over [batch, channels, spatial...] or [channels, spatial...].
#ifndef ISOTRACE_TRACER_OPS_NN_ADAPTIVE_POOLING_H_
#define ISOTRACE_TRACER_OPS_NN_ADAPTIVE_POOLING_H_

#include <utility>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// Window i of n, over a size s, covers [floor(i * s / n), ceil((i + 1) * s / n)).
Tensor adaptive_avg_pool1d(const Operand& x, const Shape& output_size);
Tensor adaptive_avg_pool2d(const Operand& x, const Shape& output_size);
Tensor adaptive_avg_pool3d(const Operand& x, const Shape& output_size);

// The maxima and their indices, as max_pool1d_with_indices gives them.
std::pair<Tensor, Tensor> adaptive_max_pool1d(const Operand& x, const Shape& output_size);
std::pair<Tensor, Tensor> adaptive_max_pool2d(const Operand& x, const Shape& output_size);
std::pair<Tensor, Tensor> adaptive_max_pool3d(const Operand& x, const Shape& output_size);

// The same over windows of `kernel_size`, whose uneven steps follow from `samples` in [0, 1): one
// for each of 2 or 3 spatial dimensions, of each channel of each example. For 2, the width's is
// first.
std::pair<Tensor, Tensor> fractional_max_pool(const Operand& x, const Dims& kernel_size,
                                              const Shape& output_size, const Operand& samples);

// The gradient of `x`, from that of the result. It uses only the shape of `x`.
Tensor adaptive_avg_pool2d_backward(const Operand& grad, const Operand& x);
Tensor adaptive_avg_pool3d_backward(const Operand& grad, const Operand& x);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_ADAPTIVE_POOLING_H_
