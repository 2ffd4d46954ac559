// A convolution whose stride, padding, dilation or number of groups the model computes.
#ifndef ISOTRACE_FORMATS_ATEN_COMPUTED_CONVOLUTION_H_
#define ISOTRACE_FORMATS_ATEN_COMPUTED_CONVOLUTION_H_

#include "isotrace/formats/aten/call.h"

namespace isotrace::aten {

// The ops take those as constants, so this moves elements before and after one that lacks them.
Tensor ComputedConvolution(const Call& call, bool transposed);

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_COMPUTED_CONVOLUTION_H_
