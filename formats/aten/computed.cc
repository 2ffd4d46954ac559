#include "isotrace/formats/aten/computed.h"

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/bits.h"

namespace isotrace::aten {

Tensor Wide(const Tensor& x) {
  return IsFloating(x.dtype()) ? to(x, PromoteTypes(x.dtype(), DType::kFloat32)) : x;
}

Tensor ScalarLike(const Tensor& like, const Call& call, std::string_view name,
                  const Scalar& otherwise) {
  return to(call.tensor(name, otherwise), like.dtype());
}

Tensor Reinterpret(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  if (x.dtype() == DType::kBool) return Reinterpret(to(x, DType::kUInt8), dtype);
  if (dtype == DType::kBool) return Reinterpret(x, DType::kUInt8) != 0;
  const int64_t before = ByteSize(x.dtype()), after = ByteSize(dtype);
  if (before == after) return bitcast(x, dtype);
  if (before > after) return flatten(bitcast(x, dtype), -2);
  return bitcast(unflatten(x, -1, {x.size(-1) / (after / before), after / before}), dtype);
}

Tensor Steps(const SymInt& size, const SymInt& step) {
  if (!Expect(step >= 1)) Fail("the step must be positive, not ", step);
  return arange((size + step - 1) / step) * step;
}

}  // namespace isotrace::aten
