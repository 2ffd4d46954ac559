#include "isotrace/tracer/transforms/bodies.h"

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {
namespace {

bool Passes(const Node& call, Flow flow) {
  if (call.type().is_number()) return false;
  if (flow == Flow::kValues) return true;
  return (call.is_tuple() || IsInexact(call.type().dtype())) &&
         !RulesOf(call.op())->zero_derivative;
}

}  // namespace

Loop::Loop(const OpCall& call)
    : body(call.attr("body_fn")),
      carries(call.attr("carries").integer()),
      varying(carries + (call.op == prim::scan ? call.attr("scanned").integer() : 0)),
      reverse(call.op == prim::scan && call.attr("reverse").boolean()) {}

void ExpectRepeatable(const OpCall& call, const char* reason) {
  if (!call.op.HasOrderedEffect(call.attrs)) return;
  FailWith(absl::StatusCode::kUnimplemented, reason,
           ", which would repeat its ordered effect. Move the effect out of the ", call.name());
}

Flags Reached(const Attr& subgraph, const Flags& inputs, Flow flow) {
  const Graph& graph = *subgraph.graph();
  std::vector<bool> reached(graph.id_limit());
  for (size_t i = 0; i < inputs.size(); ++i) reached[graph.placeholders()[i]->id()] = inputs[i];
  const auto is_reached = [&](const Node* node) -> bool { return reached[node->id()]; };
  for (const Node& node : graph) {
    if (!node.is_call()) continue;
    reached[node.id()] = std::ranges::any_of(node.inputs(), is_reached) && Passes(node, flow);
  }
  Flags results;
  for (const Node* result : graph.output()->inputs()) results.push_back(is_reached(result));
  return results;
}

Flags ReachedInBranches(const OpCall& call, const Flags& operands, Flow flow) {
  Flags either = Reached(call.attr("true_fn"), After(operands, 1), flow);
  const Flags second = Reached(call.attr("false_fn"), After(operands, 1), flow);
  for (size_t i = 0; i < either.size(); ++i) either[i] = either[i] || second[i];
  return either;
}

LoopFlags::LoopFlags(const Loop& loop, Flags flagged, Flow flow) : operands(std::move(flagged)) {
  for (bool grew = true; std::exchange(grew, false);) {
    results = Reached(loop.body, operands, flow);
    for (size_t i = 0; i < loop.carries; ++i) {
      grew = grew || (results[i] && !operands[i]);
      operands[i] = results[i] = operands[i] || results[i];
    }
  }
}

}  // namespace isotrace::transforms
