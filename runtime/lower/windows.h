// What our rules for convolution and pooling and oneDNN's have in common.
#ifndef ISOTRACE_RUNTIME_LOWER_WINDOWS_H_
#define ISOTRACE_RUNTIME_LOWER_WINDOWS_H_

#include "isotrace/kernels/core/window.h"
#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

// Channels last.
Array ImageOf(Lowering& lowering, const Node& node);
Array NewImage(Lowering& lowering, const Node& node);

// Whether `node` pads an image for a convolution or a pooling, whose kernel may be able to add that
// padding implicitly.
bool IsPadding(const Node& node);
// The image inside the padding with `fill` that `node` has. `window` takes that padding on.
Array UnpaddedImageOf(Lowering& lowering, const Node& node, double fill, kernels::Window& window);

// For a call of `convolution` or of one of its two gradients.
kernels::Convolution ConvolutionOf(const Lowering& lowering, const Node& call);
// A convolution's weights, if they are dense and the cache may pack them. Otherwise null.
const float* ConstantFilter(Lowering& lowering, const Node& convolution);
double FlopsOf(const kernels::Convolution& convolution);
// Emits a kernel for one of the two gradients, or declines if it is null.
Arrays EmitGradient(Lowering& lowering, const Node& call, kernels::KernelPtr kernel);

// For a call of `max_pool`, `avg_pool` or their gradients.
kernels::Pooling PoolingOf(const Node& call);
kernels::Window WindowOf(const Lowering& lowering, const Node& call);
// Emits a kernel whose operands are the call's, as images.
Arrays EmitPooling(Lowering& lowering, const Node& call, kernels::KernelPtr kernel);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_WINDOWS_H_
