// The library's AdamW, under the name by which programs know it from these examples.
#ifndef ISOTRACE_EXAMPLES_MODELS_ADAMW_H_
#define ISOTRACE_EXAMPLES_MODELS_ADAMW_H_

#include "isotrace/tracer/optimizers.h"

namespace isotrace::examples {

using isotrace::AdamW;

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_ADAMW_H_
