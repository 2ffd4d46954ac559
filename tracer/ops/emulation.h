// What primitives are made of, in the dtypes that have no kernels. It is not part of the public
// interface.
#ifndef ISOTRACE_TRACER_OPS_EMULATION_H_
#define ISOTRACE_TRACER_OPS_EMULATION_H_

#include <cstddef>

#include "isotrace/tracer/op_call.h"

namespace isotrace::internal {

// Whether the operand only says which elements of the others count: an index or a condition.
bool IsSelector(const OpCall& call, size_t operand);

// For a call that takes or gives a complex tensor, which has that type.
Tensor EmulateComplex(const OpCall& call, const Type& result);

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_OPS_EMULATION_H_
