// The back end that computes with the reference kernels. Linking it is enough to use it, unless
// //runtime is linked too.
#ifndef ISOTRACE_TRACER_REFERENCE_BACKEND_H_
#define ISOTRACE_TRACER_REFERENCE_BACKEND_H_

#include "isotrace/tracer/backend.h"

namespace isotrace {

// For a BackendScope, to check another back end against.
const Backend& ReferenceBackend();

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_REFERENCE_BACKEND_H_
