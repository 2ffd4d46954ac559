// What the ops that make tensors share. They come in three forms: zeros(size), x.new_zeros(size)
// and zeros_like(x).
#ifndef ISOTRACE_FORMATS_ATEN_FACTORY_H_
#define ISOTRACE_FORMATS_ATEN_FACTORY_H_

#include "isotrace/formats/aten/call.h"

namespace isotrace::aten {

Shape ShapeOf(const Call& call);
DType ResultDType(const Call& call, DType otherwise = DType::kFloat32);

// The value may have been read from data, and is then a tensor.
Tensor Filled(const Shape& shape, const Tensor& value, DType dtype);

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_FACTORY_H_
