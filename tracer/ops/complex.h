// Between complex tensors and their parts. Most other ops take complex tensors as they are: see
// docs/dtypes.md. ops.h leaves these out, since <complex> has their names.
#ifndef ISOTRACE_TRACER_OPS_COMPLEX_H_
#define ISOTRACE_TRACER_OPS_COMPLEX_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The parts broadcast, and may be numbers: `complex(0, 1)` is i.
Tensor complex(const Operand& real, const Operand& imag);
Tensor polar(const Operand& abs, const Operand& angle);

// These take real tensors too.
Tensor real(const Operand& x);
Tensor imag(const Operand& x);
Tensor conj(const Operand& x);
Tensor angle(const Operand& x);
// The conjugate transpose of the last two dimensions.
Tensor adjoint(const Operand& x);

// The two parts as a last dimension of 2, and back. Neither copies.
Tensor view_as_real(const Operand& x);
Tensor view_as_complex(const Operand& pairs);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_COMPLEX_H_
