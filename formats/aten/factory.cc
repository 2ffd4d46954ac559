#include "isotrace/formats/aten/factory.h"

#include "isotrace/ir/base/emulated.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {

Shape ShapeOf(const Call& call) {
  return call.has("size") ? call.shape("size") : call.tensor("self").shape();
}

DType ResultDType(const Call& call, DType otherwise) {
  if (call.has("self")) otherwise = call.tensor("self").dtype();
  // Without either, it follows the default dtype that PyTorch had during the export.
  if (!call.has("self") && IsFloating(otherwise) && call.recorded().is_tensor() &&
      IsInexact(call.recorded().dtype())) {
    otherwise = call.recorded().dtype();
  }
  return call.dtype("dtype", call.dtype("out", otherwise));
}

Tensor Filled(const Shape& shape, const Tensor& value, DType dtype) {
  if (value.type().is_number()) return full(shape, value.type().number(), dtype);
  return expand(to(value, dtype), shape);
}

}  // namespace isotrace::aten
