#include "isotrace/runtime/fusable.h"
#include "isotrace/runtime/passes.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/retrace.h"

namespace isotrace::runtime {
namespace {

Decompositions AllButKernels() {
  Decompositions table = Decompositions::All();
  for (const std::string_view name : kCompositesWithKernels) {
    table.Add(name, [](const OpCall& call) {
      // Dispatching the op that is being opened records it.
      return HasKernel(call.op, call.inputs[0].type()) ? Dispatch(call)
                                                       : AsComposite(call.op).definition()(call);
    });
  }
  return table;
}

}  // namespace

bool OpenComposites(Graph& graph) {
  for (const Node& node : graph) {
    if (!node.is_call() || !node.op().is_composite()) continue;
    if (!node.inputs().empty() && HasKernel(node.op(), node.input(0)->type())) continue;
    const Decompositions table = AllButKernels();
    graph = internal::Retrace(graph, {.keep = Isolation::Keep::kNothing, .decompositions = &table});
    return true;
  }
  return false;
}

}  // namespace isotrace::runtime
