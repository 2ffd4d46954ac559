// Runs cond, while_loop and scan on tensors that have data.
#ifndef ISOTRACE_TRACER_DISPATCH_RUN_CONTROL_FLOW_H_
#define ISOTRACE_TRACER_DISPATCH_RUN_CONTROL_FLOW_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace::internal {

// `types` are the results'. The subgraphs' ops are dispatched, so active modes see each that runs.
Tensors RunControlFlow(const OpCall& call, const Types& types);

// Runs one of the call's attributes. Carried values are moved into the arguments.
using SubgraphRunner =
    absl::FunctionRef<std::vector<Tensor>(const Attr& subgraph, std::vector<Tensor> arguments)>;
Tensors RunControlFlow(const OpCall& call, const Types& types, SubgraphRunner run);

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_DISPATCH_RUN_CONTROL_FLOW_H_
