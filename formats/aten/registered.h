// Calls of an op that the user has defined under the name of a PyTorch op.
#ifndef ISOTRACE_FORMATS_ATEN_REGISTERED_H_
#define ISOTRACE_FORMATS_ATEN_REGISTERED_H_

#include "isotrace/formats/aten/call.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace::aten {

// A parameter takes the argument of its name, or else that in its place.
Result CallRegistered(const Op& op, const Call& call);

}  // namespace isotrace::aten

#endif  // ISOTRACE_FORMATS_ATEN_REGISTERED_H_
