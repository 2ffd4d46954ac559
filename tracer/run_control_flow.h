// Runs cond, while_loop and scan on tensors that have data.
#ifndef ISOTRACE_TRACER_RUN_CONTROL_FLOW_H_
#define ISOTRACE_TRACER_RUN_CONTROL_FLOW_H_

#include "isotrace/tracer/op_call.h"

namespace isotrace::internal {

// `types` are the results'. The subgraphs' ops are dispatched, so active modes see each that runs.
Tensors RunControlFlow(const OpCall& call, const Types& types);

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_RUN_CONTROL_FLOW_H_
