// Forward mode: carries a tangent beside each value.
#ifndef ISOTRACE_TRACER_TRANSFORMS_FORWARD_H_
#define ISOTRACE_TRACER_TRANSFORMS_FORWARD_H_

#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {

Duals PushForward(TensorsFunction f, const Duals& inputs);

}  // namespace isotrace::transforms

#endif  // ISOTRACE_TRACER_TRANSFORMS_FORWARD_H_
