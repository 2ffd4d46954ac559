// Ops that move an image's elements between its spatial dimensions and its channels.
#ifndef ISOTRACE_TRACER_OPS_NN_PATCHES_H_
#define ISOTRACE_TRACER_OPS_NN_PATCHES_H_

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// Each window of [batch, channels, height, width] as a column of [batch, channels * kernel
// elements, windows]. The batch may be left out. col2im adds such columns back into an image.
Tensor im2col(const Operand& x, const DimList& kernel_size, const DimList& dilation = 1,
              const DimList& padding = 0, const DimList& stride = 1);
Tensor col2im(const Operand& x, const Shape& output_size, const DimList& kernel_size,
              const DimList& dilation = 1, const DimList& padding = 0, const DimList& stride = 1);

// From [..., channels * factor^2, height, width] to [..., channels, height * factor, width *
// factor], and back.
Tensor pixel_shuffle(const Operand& x, int64_t factor);
Tensor pixel_unshuffle(const Operand& x, int64_t factor);

// Interleaves the groups of channels of [batch, channels, ...].
Tensor channel_shuffle(const Operand& x, int64_t groups);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_PATCHES_H_
