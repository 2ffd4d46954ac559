// Lets Ctrl-C stop work that runs without the GIL.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_INTERRUPT_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_INTERRUPT_H_

#include "absl/functional/function_ref.h"

namespace isotrace::python {

// Runs `work` without the GIL. On the main thread, SIGINT stops it and Python's handler runs. If
// that raises nothing, the work starts again.
void Interruptibly(absl::FunctionRef<void()> work);

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_INTERRUPT_H_
