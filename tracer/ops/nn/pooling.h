// Pooling over [batch, channels, spatial...] or [channels, spatial...]. In a list, one value serves
// every spatial dimension.
#ifndef ISOTRACE_TRACER_OPS_NN_POOLING_H_
#define ISOTRACE_TRACER_OPS_NN_POOLING_H_

#include <optional>
#include <utility>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// The stride is the kernel size by default. `ceil_mode` keeps a last window that is cut short.
Tensor max_pool1d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0, const DimList& dilation = 1, bool ceil_mode = false);
Tensor max_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0, const DimList& dilation = 1, bool ceil_mode = false);
Tensor max_pool3d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0, const DimList& dilation = 1, bool ceil_mode = false);

// The maxima, and their row-major positions within a channel: the first of equals, or the last NaN.
std::pair<Tensor, Tensor> max_pool1d_with_indices(const Operand& x, const DimList& kernel_size,
                                                  const DimList& stride = {},
                                                  const DimList& padding = 0,
                                                  const DimList& dilation = 1,
                                                  bool ceil_mode = false);
std::pair<Tensor, Tensor> max_pool2d_with_indices(const Operand& x, const DimList& kernel_size,
                                                  const DimList& stride = {},
                                                  const DimList& padding = 0,
                                                  const DimList& dilation = 1,
                                                  bool ceil_mode = false);
std::pair<Tensor, Tensor> max_pool3d_with_indices(const Operand& x, const DimList& kernel_size,
                                                  const DimList& stride = {},
                                                  const DimList& padding = 0,
                                                  const DimList& dilation = 1,
                                                  bool ceil_mode = false);

// An average of integers rounds toward zero.
Tensor avg_pool1d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0, bool ceil_mode = false, bool count_include_pad = true,
                  std::optional<int64_t> divisor_override = {});
Tensor avg_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0, bool ceil_mode = false, bool count_include_pad = true,
                  std::optional<int64_t> divisor_override = {});
Tensor avg_pool3d(const Operand& x, const DimList& kernel_size, const DimList& stride = {},
                  const DimList& padding = 0, bool ceil_mode = false, bool count_include_pad = true,
                  std::optional<int64_t> divisor_override = {});

// The gradients of `x`, from those of the results. They use only the shape of `x`.
Tensor avg_pool2d_backward(const Operand& grad, const Operand& x, const DimList& kernel_size,
                           const DimList& stride = {}, const DimList& padding = 0,
                           bool ceil_mode = false, bool count_include_pad = true,
                           std::optional<int64_t> divisor_override = {});
Tensor avg_pool3d_backward(const Operand& grad, const Operand& x, const DimList& kernel_size,
                           const DimList& stride = {}, const DimList& padding = 0,
                           bool ceil_mode = false, bool count_include_pad = true,
                           std::optional<int64_t> divisor_override = {});
Tensor max_pool2d_with_indices_backward(const Operand& grad, const Operand& x,
                                        const Operand& indices);
Tensor max_pool3d_with_indices_backward(const Operand& grad, const Operand& x,
                                        const Operand& indices);

// Zeros, with each element of `x` at its index.
Tensor max_unpool2d(const Operand& x, const Operand& indices, const Shape& output_size);
Tensor max_unpool3d(const Operand& x, const Operand& indices, const Shape& output_size);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_POOLING_H_
