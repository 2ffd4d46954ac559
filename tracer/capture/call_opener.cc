// Lets a graph in text form name a composite that always opens, by adding its calls in its place.
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace {
namespace {

// Adds each call to a graph. Its tensors are fakes, which stand for the graph's nodes.
class Appender final : public DispatchMode {
 public:
  explicit Appender(Graph& graph) : graph_(graph) {}

  bool Keeps(const Op& /*composite*/) const override { return true; }
  bool IsLevel() const override { return true; }

  Tensors Handle(const OpCall& call) override {
    calls_.push_back(graph_.AddCall(call.op, NodesOf(call.inputs), call.attrs));
    return FakesOf(graph_.AddResults(calls_.back()));
  }

  Tensors FakesOf(const Nodes& nodes) {
    Tensors fakes;
    for (Node* node : nodes) {
      fakes.push_back(FakeOf(node->type()));
      values_[&fakes.back().type()] = {fakes.back(), node};
    }
    return fakes;
  }

  Nodes NodesOf(const Tensors& tensors) const {
    Nodes nodes;
    for (const Tensor& tensor : tensors) {
      const auto found = values_.find(&tensor.type());
      if (found == values_.end() && tensor.type().is_tensor())
        Fail("it closes over a tensor, which text cannot hold");
      nodes.push_back(found != values_.end() ? found->second.second
                                             : graph_.Literal(tensor.type()));
    }
    return nodes;
  }

  const Nodes& calls() const { return calls_; }

 private:
  Graph& graph_;
  Nodes calls_;
  // The address of its type identifies a tensor, for as long as that is kept.
  absl::flat_hash_map<const Type*, std::pair<Tensor, Node*>> values_;
};

std::optional<internal::OpenedCall> OpenInto(Graph& graph, const Op& op, const Nodes& inputs,
                                             const Attrs& attrs) {
  if (!op.is_composite() || !AsComposite(op).always_opens()) return std::nullopt;
  Appender appender(graph);
  const Isolation isolation(Isolation::Keep::kNothing, &appender);
  const ShapeEnv::Scope sizes(&graph.sizes());
  const Tensors results = Decompose({op, appender.FakesOf(inputs), attrs});
  return internal::OpenedCall{appender.calls(), appender.NodesOf(results)};
}

struct Registration {
  Registration() { internal::SetCallOpener(OpenInto); }
};
ISOTRACE_EARLY const Registration kRegistration;

}  // namespace
}  // namespace isotrace
