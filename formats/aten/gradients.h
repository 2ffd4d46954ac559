// The results of a layer's backward op.
#ifndef ISOTRACE_FORMATS_ATEN_GRADIENTS_H_
#define ISOTRACE_FORMATS_ATEN_GRADIENTS_H_

#include <cstddef>

#include "isotrace/formats/aten/call.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {

// Those that the call's `output_mask` asks for.
inline Result MaskedGradients(const Call& call, const LayerGradients& gradients) {
  Result result = {gradients.input, gradients.weight, gradients.bias};
  const Dims mask = call.dims("output_mask");
  for (size_t i = 0; i < result.values.size(); ++i) {
    if (i >= mask.size() || mask[i] == 0) result.values[i] = Tensor();
  }
  return result;
}

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_GRADIENTS_H_
