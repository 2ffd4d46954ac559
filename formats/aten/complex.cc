// Complex tensors and their parts.
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/formats/aten/adapters.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

using enum Aliasing;

Tensor RealBack(const Call& c, size_t /*result*/, const Tensor& changed) {
  const Tensor z = c.tensor("self");
  return IsComplex(z.dtype()) ? complex(changed, imag(z)) : changed;
}

// For a view that `kInverse` undoes.
template <Tensor (*kInverse)(const Operand&)>
Tensor Back(const Call& /*call*/, size_t /*result*/, const Tensor& changed) {
  return kInverse(changed);
}

Tensor Adjoint(const Operand& x) { return x.dim() < 2 ? conj(x) : adjoint(x); }

const Family kComplex = {
    {"complex",
     [](const Call& c) -> Result { return complex(c.tensor("real"), c.tensor("imag")); }},
    {"polar", [](const Call& c) -> Result { return polar(c.tensor("abs"), c.tensor("angle")); }},
    {"angle", Unary<angle>},
    {"isreal", [](const Call& c) -> Result { return imag(c.tensor("self")) == 0; }},
    {"chalf", [](const Call& c) -> Result { return to(c.tensor("self"), DType::kComplex32); },
     kConvert},
    {"conj_physical _conj_physical", Unary<conj>, kIfSame},
    {"conj _conj", Unary<conj>, kView, Back<conj>},
    {"mH adjoint matrix_H", Unary<Adjoint>, kView, Back<Adjoint>},
    {"view_as_real", Unary<view_as_real>, kView, Back<view_as_complex>},
    {"view_as_complex", Unary<view_as_complex>, kView, Back<view_as_real>},
    {"real", Unary<real>, kView, RealBack},
    {"imag", Unary<imag>, kView,
     [](const Call& c, size_t /*result*/, const Tensor& changed) {
       return complex(real(c.tensor("self")), changed);
     }},
};

}  // namespace
}  // namespace isotrace::aten
