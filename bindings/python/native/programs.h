// What Python's Program is.
#ifndef ISOTRACE_BINDINGS_PYTHON_NATIVE_PROGRAMS_H_
#define ISOTRACE_BINDINGS_PYTHON_NATIVE_PROGRAMS_H_

#include <string>
#include <vector>

#include "isotrace/bindings/python/native/module.h"
#include "isotrace/formats/model/model.h"

namespace isotrace::python {

// With a name for each parameter. One that `model` lacks is its placeholder's, or else its
// position.
formats::Model WithParameterNames(formats::Model model);

// Of a str, bytes or os.PathLike, as the system has it.
std::string PathOf(nb::handle path);

}  // namespace isotrace::python

#endif  // ISOTRACE_BINDINGS_PYTHON_NATIVE_PROGRAMS_H_
