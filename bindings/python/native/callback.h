// Calling Python from inside the library.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_CALLBACK_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_CALLBACK_H_

#include <exception>

#include "absl/functional/function_ref.h"

namespace isotrace::python {

// A Python exception on its way through the library. It is no std::exception, so Catch lets it by.
struct Raised {
  std::exception_ptr error;
};

// Runs `body` with the GIL. A `with` block of ours that it leaves open is closed, and it cannot
// close one that is outside it: either would leave the stack of modes pointing at dead frames.
void CallBack(absl::FunctionRef<void()> body);

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_CALLBACK_H_
