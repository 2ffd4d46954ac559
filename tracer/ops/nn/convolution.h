// Convolutions over [batch, channels, spatial...] or [channels, spatial...]. In a list, one value
// serves every spatial dimension.
#ifndef ISOTRACE_TRACER_OPS_NN_CONVOLUTION_H_
#define ISOTRACE_TRACER_OPS_NN_CONVOLUTION_H_

#include <string_view>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"
#include "isotrace/tracer/ops/nn/normalization.h"

namespace isotrace {

// With a weight of [out, in / groups, kernel...].
Tensor conv1d(const Operand& x, const Operand& weight, const Operand& bias = {},
              const DimList& stride = 1, const DimList& padding = 0, const DimList& dilation = 1,
              int64_t groups = 1);
Tensor conv2d(const Operand& x, const Operand& weight, const Operand& bias = {},
              const DimList& stride = 1, const DimList& padding = 0, const DimList& dilation = 1,
              int64_t groups = 1);
Tensor conv3d(const Operand& x, const Operand& weight, const Operand& bias = {},
              const DimList& stride = 1, const DimList& padding = 0, const DimList& dilation = 1,
              int64_t groups = 1);

// With a weight of [in, out / groups, kernel...]. `output_padding` lengthens the result at the end.
Tensor conv_transpose1d(const Operand& x, const Operand& weight, const Operand& bias = {},
                        const DimList& stride = 1, const DimList& padding = 0,
                        const DimList& output_padding = 0, int64_t groups = 1,
                        const DimList& dilation = 1);
Tensor conv_transpose2d(const Operand& x, const Operand& weight, const Operand& bias = {},
                        const DimList& stride = 1, const DimList& padding = 0,
                        const DimList& output_padding = 0, int64_t groups = 1,
                        const DimList& dilation = 1);
Tensor conv_transpose3d(const Operand& x, const Operand& weight, const Operand& bias = {},
                        const DimList& stride = 1, const DimList& padding = 0,
                        const DimList& output_padding = 0, int64_t groups = 1,
                        const DimList& dilation = 1);

// Any of the above, as the rank of the weight and `transposed` say.
Tensor convolution(const Operand& x, const Operand& weight, const Operand& bias,
                   const DimList& stride, const DimList& padding, const DimList& dilation,
                   bool transposed, const DimList& output_padding, int64_t groups);

// The same, with the padding by name: "valid" is none, and "same" keeps the spatial sizes.
Tensor convolution_mode(const Operand& x, const Operand& weight, const Operand& bias,
                        const DimList& stride, std::string_view padding,
                        const DimList& dilation = 1, int64_t groups = 1);

LayerGradients convolution_backward(const Operand& grad, const Operand& x, const Operand& weight,
                                    const DimList& stride, const DimList& padding,
                                    const DimList& dilation, bool transposed,
                                    const DimList& output_padding, int64_t groups);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_CONVOLUTION_H_
