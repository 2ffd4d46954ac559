#include <string_view>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/runtime/passes/decompositions.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/tracer/capture/retrace.h"

namespace isotrace::runtime {
namespace {

bool HasOthers(const Graph& graph, const Keeps& keeps) {
  // What `keeps` asks of the sizes must not add to the graph's guards.
  ShapeEnv sizes = graph.sizes();
  const ShapeEnv::Scope scope(&sizes);
  for (const Node& node : graph) {
    if (!node.is_call()) continue;
    if (IsEmulated({node.op(), node.input_types(), node.attrs()}) ||
        (KernelDecompositions().Find(node.op()) != nullptr && !keeps(node))) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool OpenComposites(Graph& graph, const Keeps& keeps) {
  if (!HasOthers(graph, keeps)) return false;
  graph = internal::Retrace(graph, {.keep = Isolation::Keep::kNothing,
                                    .decompositions = &KernelDecompositions(),
                                    .keeps = keeps,
                                    .emulates = true});
  return true;
}

bool OpenCompositesButPatterns(Graph& graph, const Keeps& keeps) {
  return OpenComposites(graph, [&](const Node& call) {
    const std::string_view name = call.op().name();
    return name == "softmax" || name == "safe_softmax" || name == "any" ||
           name == "iso::dequantize" || name == kAskedRounding || keeps(call);
  });
}

}  // namespace isotrace::runtime
