#include "isotrace/formats/aten/computed.h"

#include "isotrace/tracer/ops.h"

namespace isotrace::aten {

Tensor Wide(const Tensor& x) {
  return IsFloating(x.dtype()) ? to(x, PromoteTypes(x.dtype(), DType::kFloat32)) : x;
}

Tensor ScalarLike(const Tensor& like, const Call& call, std::string_view name,
                  const Scalar& otherwise) {
  return to(call.tensor(name, otherwise), like.dtype());
}

Tensor Steps(const SymInt& size, const SymInt& step) {
  if (!Expect(step >= 1)) Fail("the step must be positive, not ", step);
  return arange((size + step - 1) / step) * step;
}

}  // namespace isotrace::aten
