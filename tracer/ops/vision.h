// The ops of torchvision's detection models. A box is x1, y1, x2, y2. ops.h leaves them out.
#ifndef ISOTRACE_TRACER_OPS_VISION_H_
#define ISOTRACE_TRACER_OPS_VISION_H_

#include <cstdint>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// The positions of the boxes to keep, by falling score: those whose intersection over union with
// each better one that is kept is at most `threshold`. The size depends on data.
Tensor nms(const Operand& boxes, const Operand& scores, double threshold);

// For each of [count, 5] regions, which are an image's number and a box, the means over a grid of
// `height` by `width` bins. Each has `sampling_ratio` squared points or, if that is not positive,
// about one for each pixel. `aligned` puts the centres of pixels at halves.
Tensor roi_align(const Operand& images, const Operand& regions, double spatial_scale,
                 const SymInt& height, const SymInt& width, int64_t sampling_ratio = -1,
                 bool aligned = false);

// conv2d with each tap moved by `offset`, which is [batch, offset groups * taps * 2, output
// sizes...] with y before x, and scaled by `mask`, which has no such pairs.
Tensor deform_conv2d(const Operand& x, const Operand& offset, const Operand& weight,
                     const Operand& bias = {}, const DimList& stride = 1,
                     const DimList& padding = 0, const DimList& dilation = 1,
                     const Operand& mask = {});

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_VISION_H_
