#include "isotrace/tracer/ops/complex.h"

#include <numbers>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/bits.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

Tensor Complex(const Tensor& real, const Tensor& imag) {
  const DType dtype = internal::FloatingType({real, imag});
  if (IsComplex(dtype)) Fail("the parts must be real");
  const DType part = RealDType(ComplexDType(dtype));
  return view_as_complex(stack(broadcast_tensors({to(real, part), to(imag, part)}), -1));
}

Tensor Polar(const Tensor& size, const Tensor& angle) {
  return complex(size * cos(angle), size * sin(angle));
}

Tensor Angle(const Tensor& x) {
  if (IsComplex(x.dtype())) return atan2(imag(x), real(x));
  const Tensor y = to(detach(x), internal::FloatingType({x}));
  return where(isnan(y), y, to(y < 0, y.dtype()) * std::numbers::pi);
}

ISOTRACE_EARLY const CompositeOp kComplexOf("iso::complex(Tensor real, Tensor imag)", Complex);
ISOTRACE_EARLY const CompositeOp kPolar("iso::polar(Tensor abs, Tensor angle)", Polar);
ISOTRACE_EARLY const CompositeOp kReal("iso::real(Tensor self)", [](const Tensor& x) {
  return select(view_as_real(x), -1, 0);
});
ISOTRACE_EARLY const CompositeOp kImag("iso::imag(Tensor self)", [](const Tensor& x) {
  return select(view_as_real(x), -1, 1);
});
ISOTRACE_EARLY const CompositeOp kConj("iso::conj(Tensor self)",
                                       [](const Tensor& x) { return complex(real(x), -imag(x)); });
ISOTRACE_EARLY const CompositeOp kAngle("iso::angle(Tensor self)", Angle);

}  // namespace

Tensor complex(const Operand& real, const Operand& imag) { return Apply(kComplexOf, real, imag); }
Tensor polar(const Operand& abs, const Operand& angle) { return Apply(kPolar, abs, angle); }
Tensor real(const Operand& x) { return IsComplex(x.dtype()) ? Apply(kReal, x) : Tensor(x); }
Tensor imag(const Operand& x) { return IsComplex(x.dtype()) ? Apply(kImag, x) : zeros_like(x); }
Tensor conj(const Operand& x) { return IsComplex(x.dtype()) ? Apply(kConj, x) : Tensor(x); }
Tensor angle(const Operand& x) { return Apply(kAngle, x); }
Tensor adjoint(const Operand& x) { return conj({transpose(x, -2, -1), x.source()}); }

Tensor view_as_real(const Operand& x) {
  if (!IsComplex(x.dtype())) Fail("view_as_real needs a complex tensor, not ", x.type());
  return bitcast(x, RealDType(x.dtype()));
}

Tensor view_as_complex(const Operand& pairs) {
  if (RealDType(ComplexDType(pairs.dtype())) != pairs.dtype())
    Fail("view_as_complex needs f16, f32 or f64, not ", pairs.type());
  return bitcast(pairs, ComplexDType(pairs.dtype()));
}

}  // namespace isotrace
