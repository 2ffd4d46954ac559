// What a call turns into when no fast kernel takes it.
#ifndef ISOTRACE_RUNTIME_PASSES_DECOMPOSITIONS_H_
#define ISOTRACE_RUNTIME_PASSES_DECOMPOSITIONS_H_

#include "isotrace/tracer/decompositions.h"

namespace isotrace::runtime {

// A composite's definition, or the same op in a wider dtype, or for a primitive other primitives.
// So kernels are written only for the dtypes and the ops that gain from one.
const Decompositions& KernelDecompositions();

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_DECOMPOSITIONS_H_
