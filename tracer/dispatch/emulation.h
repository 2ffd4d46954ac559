// Calls on the dtypes that have no kernels. They stay whole in a trace, and are opened into calls
// on the other dtypes where they are computed, as composites are.
#ifndef ISOTRACE_TRACER_DISPATCH_EMULATION_H_
#define ISOTRACE_TRACER_DISPATCH_EMULATION_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace::internal {

bool IsEmulated(const OpCall& call);
// Whether it is one of those for the sake of a complex dtype.
bool IsEmulatedComplex(const OpCall& call);

// Dispatches the ops that a composite, or an emulated call of a primitive, is made of.
Tensors Open(const OpCall& call);

// The definitions are written with op functions, which come after this room.
void SetEmulator(Tensors (*emulate)(const OpCall&));

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_DISPATCH_EMULATION_H_
