// The results of calls, between Python and the library.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_OPS_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_OPS_H_

#include "isotrace/bindings/python/native/module.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace::python {

// What a mode's handler has returned for `call`. Throws unless it is one result or a sequence.
Tensors ToResults(const OpCall& call, nb::handle results);

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_OPS_H_
