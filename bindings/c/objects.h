// The objects of the C interface that more than one of its files looks into.
#ifndef ISOTRACE_BINDINGS_C_OBJECTS_H_
#define ISOTRACE_BINDINGS_C_OBJECTS_H_

#include "isotrace/formats/model_state.h"
#include "isotrace/runtime/compile.h"

struct isotrace_executable {
  isotrace::Executable executable;
  isotrace::ModelState state;
};

#endif  // ISOTRACE_BINDINGS_C_OBJECTS_H_
