#include <algorithm>

#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/tracer/capture/retrace.h"
#include "isotrace/tracer/define_op.h"

namespace isotrace::runtime {
namespace {

using Names = absl::Span<const std::string_view>;

Decompositions AllBut(Names kept) {
  Decompositions table = Decompositions::Where(
      [kept](const Op& op) { return std::ranges::count(kept, op.name()) == 0; });
  for (const std::string_view name : kCompositesWithKernels) {
    // A program that links no op of this name cannot call it.
    if (Op::Find(name) == nullptr) continue;
    table.Add(name, [](const OpCall& call) {
      // Dispatching the op that is being opened records it.
      return HasKernel(call.op, call.inputs[0].type()) ? Dispatch(call)
                                                       : AsComposite(call.op).definition()(call);
    });
  }
  return table;
}

bool OpenAllBut(Names kept, Graph& graph) {
  for (const Node& node : graph) {
    if (!node.is_call() || !node.op().is_composite()) continue;
    if (!node.inputs().empty() && HasKernel(node.op(), node.input(0)->type())) continue;
    if (std::ranges::count(kept, node.op().name()) > 0) continue;
    const Decompositions table = AllBut(kept);
    graph = internal::Retrace(graph, {.keep = Isolation::Keep::kNothing, .decompositions = &table});
    return true;
  }
  return false;
}

}  // namespace

bool OpenComposites(Graph& graph) { return OpenAllBut({}, graph); }

bool OpenCompositesAboveSoftmax(Graph& graph) {
  static constexpr std::array<std::string_view, 3> kKept = {"softmax", "safe_softmax", "any"};
  return OpenAllBut(kKept, graph);
}

}  // namespace isotrace::runtime
