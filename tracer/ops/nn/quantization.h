// Tensors that are stored as small integers. docs/precision.md is the guide.
#ifndef ISOTRACE_TRACER_OPS_NN_QUANTIZATION_H_
#define ISOTRACE_TRACER_OPS_NN_QUANTIZATION_H_

#include <cstdint>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// (values - zero_point) * scale in f32, from i8 or u8. `scale` and `zero_point` have rank 0 or that
// of `values`. They broadcast, except that along `dim` each of their elements serves an equal run
// of values. With 4 `bits`, a byte holds two neighbours along `dim`, the first in its low half.
Tensor dequantize(const Operand& values, const Operand& scale, const Operand& zero_point = {},
                  int64_t dim = -1, int64_t bits = 8);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_QUANTIZATION_H_
