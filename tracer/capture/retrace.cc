#include "isotrace/tracer/capture/retrace.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

// A subgraph runs below the modes. Those that observe or rewrite meet its ops here instead, once
// each, just as they do when a control-flow function traces its body.
Tensors DispatchShowingSubgraphs(const OpCall& call) {
  const bool control_flow = call.op.traits().structural && internal::HasSubgraph(call);
  if (!control_flow || !AnyObserverActive()) return Dispatch(call);
  return Dispatch(internal::RetraceSubgraphs(call, {.keep = Isolation::Keep::kObservers}));
}

// A replay knows every guard from its start, and so may write a size in another way than the graph
// does. Each value here gets its node's own type, because that is what the guards speak of, and
// what the holder of a subgraph, which knows none of them, expects of its results.
class TypedReplay final : public Interpreter {
 public:
  using Interpreter::Interpreter;
  using Interpreter::RunWithCaptures;

 private:
  Tensors RunCall(const Node& node, const OpCall& call) override {
    Tensors results = DispatchShowingSubgraphs(call);
    if (node.op().traits().binds_symbol) {
      for (const Symbol& symbol : node.type().number().integer().symbols())
        items_.emplace(symbol, results[0].type().number().integer());
    }
    for (size_t i = 0; i < results.size() && i < node.types().size(); ++i)
      results[i] = Restated(results[i], node.types()[i]);
    return results;
  }

  Tensor Restated(const Tensor& value, const Type& stated) const {
    if (SameShape(value.shape(), stated.shape())) return value;
    const Type type = stated.Substitute([&](const Symbol& symbol) {
      const auto found = items_.find(symbol);
      return found == items_.end() ? SymInt(symbol) : found->second;
    });
    if (SameShape(value.shape(), type.shape())) return value;
    ExpectEqual(type.shape(), value.shape(), "the shapes of a node and of its replay");
    return Apply(prim::reshape, value, type.shape());
  }

  // The sizes that are read from data get new symbols.
  absl::flat_hash_map<Symbol, SymInt> items_;
};

}  // namespace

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
  return recorder.Record([&] { return TypedReplay(graph).RunWithCaptures(std::move(inputs)); });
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

Tensors internal::Replay::RunCall(const Node& /*node*/, const OpCall& call) {
  return DispatchShowingSubgraphs(call);
}

absl::StatusOr<Program> Decompose(const Program& program, const Decompositions& decompositions) {
  return Catch([&] {
    return Program(internal::Retrace(program.graph(), {.keep = Isolation::Keep::kNothing,
                                                       .decompositions = &decompositions}),
                   program.argument_structure(), program.result_structure());
  });
}

}  // namespace isotrace
