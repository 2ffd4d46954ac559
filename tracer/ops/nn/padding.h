// Padding with a tensor's own elements.
#ifndef ISOTRACE_TRACER_OPS_NN_PADDING_H_
#define ISOTRACE_TRACER_OPS_NN_PADDING_H_

#include <string_view>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// `amounts` has those before and after the last dimension, then the one before it, and so on. A
// negative one crops. `mode` is "constant", "reflect", "replicate" or "circular", and only the
// first uses `value`.
Tensor pad(const Operand& x, const Shape& amounts, std::string_view mode = "constant",
           const Scalar& value = 0);

// `pad` over the spatial dimensions of [batch, channels, spatial...] or [channels, spatial...].
Tensor reflection_pad1d(const Operand& x, const Shape& amounts);
Tensor reflection_pad2d(const Operand& x, const Shape& amounts);
Tensor reflection_pad3d(const Operand& x, const Shape& amounts);
Tensor replication_pad1d(const Operand& x, const Shape& amounts);
Tensor replication_pad2d(const Operand& x, const Shape& amounts);
Tensor replication_pad3d(const Operand& x, const Shape& amounts);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_PADDING_H_
