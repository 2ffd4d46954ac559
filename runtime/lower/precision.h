// Which of the narrow kinds of arithmetic the processor gains by.

#ifndef ISOTRACE_RUNTIME_LOWER_PRECISION_H_
#define ISOTRACE_RUNTIME_LOWER_PRECISION_H_

#include "isotrace/runtime/compile_options.h"

namespace isotrace::runtime {

// `wanted`, or f32 where that would be no slower.
CompileOptions::Compute UsefulCompute(CompileOptions::Compute wanted);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_PRECISION_H_
