#include "isotrace/tracer/retrace.h"

#include <algorithm>

#include "isotrace/tracer/trace.h"

namespace isotrace {

Graph internal::Retrace(const Graph& graph, RecorderOptions options) {
  // A branch whose check can never hold has nothing to run.
  if (std::ranges::any_of(graph.guards(), &SymBool::is_constant)) return graph.Clone();
  // The graph stands alone: it has no examples, and no size of an enclosing trace.
  const ShapeEnv::Scope no_enclosing(nullptr);
  options.policy = ShapeEnv::Policy::kDefer;
  Recorder recorder(std::move(options));
  std::vector<Tensor> inputs;
  for (const Node* node = &*graph.begin(); node->is_input(); node = node->next()) {
    node->type().ForEachSize([&](const SymInt& size) {
      for (const Symbol& symbol : size.symbols()) recorder.sizes().Adopt(symbol);
    });
    inputs.push_back(node->kind() == Node::Kind::kCapture
                         ? recorder.AddCapture(node->name(), node->type(), CapturedValue(*node))
                         : recorder.AddPlaceholder(node->name(), node->type(), {}));
  }
  return recorder.Record([&] { return Replay(graph).RunWithCaptures(std::move(inputs)); });
}

bool internal::HasSubgraph(const OpCall& call) {
  return std::ranges::any_of(call.attrs, &Attr::is_graph);
}

OpCall internal::RetraceSubgraphs(const OpCall& call, const RecorderOptions& options) {
  OpCall retraced = call;
  for (Attr& attr : retraced.attrs) {
    if (attr.is_graph()) attr = std::make_shared<const Graph>(Retrace(*attr.graph(), options));
  }
  return retraced;
}

// A subgraph runs below the modes. Those that observe or rewrite meet its ops here instead, once
// each, just as they do when a control-flow function traces its body.
Tensors internal::Replay::RunCall(const Node& /*node*/, const OpCall& call) {
  const bool control_flow = call.op.traits().structural && HasSubgraph(call);
  if (!control_flow || !AnyObserverActive()) return Dispatch(call);
  return Dispatch(RetraceSubgraphs(call, {.keep = Isolation::Keep::kObservers}));
}

absl::StatusOr<Program> Decompose(const Program& program, const Decompositions& decompositions) {
  return Catch([&] {
    return Program(internal::Retrace(program.graph(), {.keep = Isolation::Keep::kNothing,
                                                       .decompositions = &decompositions}),
                   program.argument_structure(), program.result_structure());
  });
}

}  // namespace isotrace
