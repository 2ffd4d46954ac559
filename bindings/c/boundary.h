// What every function of the C interface needs: errors as values, and checks of pointers.
#ifndef ISOTRACE_BINDINGS_C_BOUNDARY_H_
#define ISOTRACE_BINDINGS_C_BOUNDARY_H_

#include "absl/functional/function_ref.h"
#include "isotrace/bindings/c/isotrace.h"
#include "isotrace/ir/error.h"

namespace isotrace::c {

// What `body` throws, or null.
isotrace_error* Guarded(absl::FunctionRef<void()> body) noexcept;

template <typename T>
T& Required(T* pointer, const char* name) {
  if (pointer == nullptr) Fail("`", name, "` is NULL");
  return *pointer;
}

}  // namespace isotrace::c

#endif  // ISOTRACE_BINDINGS_C_BOUNDARY_H_
