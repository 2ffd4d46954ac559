#include "isotrace/tracer/ops/factories.h"

#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

ISOTRACE_EARLY const CompositeOp kZeros("zeros(SymInt[] size, *, DType dtype)",
                                        [](const Shape& shape, DType dtype) {
                                          return full(shape, 0, dtype);
                                        });

ISOTRACE_EARLY const CompositeOp kOnes("ones(SymInt[] size, *, DType dtype)",
                                       [](const Shape& shape, DType dtype) {
                                         return full(shape, 1, dtype);
                                       });

ISOTRACE_EARLY const CompositeOp kEye("eye(SymInt n, *, DType dtype)",
                                      [](const SymInt& size, DType dtype) {
                                        const Tensor index = arange(size);
                                        return to(unsqueeze(index, 1) == index, dtype);
                                      });

ISOTRACE_EARLY const CompositeOp
    kArangeStep("arange_step(SymInt start, SymInt end, int step, *, DType dtype)",
                [](const SymInt& start, const SymInt& end, int64_t step, DType dtype) {
                  if (step == 0) Fail("the step is zero");
                  if (!Expect(step > 0 ? end >= start : end <= start))
                    Fail("a step of ", step, " never leads from ", start, " to ", end);
                  const Tensor index = arange(-((start - end) / step));
                  return to((step == 1 ? index : index * step) + start, dtype);
                });

}  // namespace

Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype, CallSite site) {
  const DType suitable = IsFloating(value.dtype()) ? DType::kFloat32 : value.dtype();
  return Apply(prim::full, shape, value, dtype.value_or(suitable), site);
}

Tensor zeros(const Shape& shape, DType dtype, CallSite site) {
  return Apply(kZeros, shape, dtype, site);
}
Tensor ones(const Shape& shape, DType dtype, CallSite site) {
  return Apply(kOnes, shape, dtype, site);
}
Tensor eye(const SymInt& size, DType dtype, CallSite site) {
  return Apply(kEye, size, dtype, site);
}

Tensor arange(const SymInt& end, DType dtype, CallSite site) {
  return Apply(prim::arange, end, dtype, site);
}

Tensor arange(const SymInt& start, const SymInt& end, int64_t step, DType dtype, CallSite site) {
  return Apply(kArangeStep, start, end, step, dtype, site);
}

Tensor full_like(const Operand& x, const Scalar& value) {
  if (!x.defined()) Fail("full_like: the tensor is undefined");
  return full(Revive(x).shape(), value, x.dtype(), x.source());
}

Tensor zeros_like(const Operand& x) { return full_like(x, 0); }
Tensor ones_like(const Operand& x) { return full_like(x, 1); }

}  // namespace isotrace
