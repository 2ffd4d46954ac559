// The parts of the module isotrace._core. Its types and docstrings for users are in _core.pyi.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_MODULE_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_MODULE_H_

#include <utility>
#include "nanobind/nanobind.h"

namespace isotrace::python {

namespace nb = nanobind;

void BindErrors(nb::module_& module);
void BindValues(nb::module_& module);
void BindOps(nb::module_& module);
void BindScopes(nb::module_& module);
void BindPrograms(nb::module_& module);
void BindExecutables(nb::module_& module);
void BindTracing(nb::module_& module);
void BindBackend(nb::module_& module);

// A function of isotrace._interop, which has what is easier to say in Python.
nb::object Interop(const char* name);

template <typename Body>
auto WithoutGil(Body&& body) {
  const nb::gil_scoped_release release;
  return std::forward<Body>(body)();
}

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_MODULE_H_
