#include <algorithm>
#include <vector>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/run_limits.h"

namespace isotrace::runtime {
namespace {

// A result may outgrow the constants that it comes from up to this many elements, as a table of
// positions or a causal mask does.
constexpr int64_t kMaxNewElements = 1 << 18;

// Whether `user` can pack the weights in `view` only if they are a constant of their own. That
// holds for a subgraph's operand, and for a filter in another order, as in a channels-last model.
bool WantsOwnConstant(const Node& user, const Node& view) {
  if (user.Calls(prim::convolution) || user.Calls(prim::convolution_backward_input))
    return user.input(1) == &view && view.Calls(prim::permute);
  return user.Calls(prim::scan) || user.Calls(prim::while_loop) || user.Calls(prim::cond);
}

// Such a call costs nothing at run time, so it is evaluated only on the way to one that does.
bool IsFree(const Node& node) {
  const auto wants_own = [&](const Node* user) { return WantsOwnConstant(*user, node); };
  return (IsView(node) && std::ranges::none_of(node.users(), wants_own)) || node.Calls(prim::full);
}

class Folder {
 public:
  explicit Folder(Graph& graph) : graph_(graph), facts_(graph.id_limit()) {}

  bool Run() {
    std::vector<Node*> calls;
    for (Node& node : graph_) {
      if (Classify(node) && node.is_call()) calls.push_back(&node);
    }
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
      if (IsFree(**call) && FactsOf(**call).pending_uses == 0) continue;
      FactsOf(**call).evaluated = true;
      for (const Node* input : (*call)->inputs()) ++FactsOf(*input).pending_uses;
    }
    for (Node* call : calls) {
      if (FactsOf(*call).evaluated) Evaluate(*call);
    }
    for (const auto& [call, value] : results_) {
      graph_.ReplaceAllUses(call, AddConstant(graph_, value, call->name()));
    }
    return !results_.empty();
  }

 private:
  struct Facts {
    bool constant = false;
    int64_t source_elements = 0;  // Of the largest capture behind it.
    bool evaluated = false;
    size_t pending_uses = 0;
    Tensors values;
  };

  Facts& FactsOf(const Node& node) { return facts_[node.id()]; }

  bool Classify(const Node& node) {
    Facts& facts = FactsOf(node);
    if (node.Calls(prim::getitem)) {
      facts.source_elements = FactsOf(*node.input(0)).source_elements;
      return facts.constant = FactsOf(*node.input(0)).constant;
    }
    // Of the largest result. Only the comparison matters, and the exact count could overflow.
    double elements = 0;
    for (const Type& type : node.types()) {
      if (!type.is_tensor() || !type.is_static()) return false;
      double count = 1;
      for (const SymInt& size : type.shape()) count *= static_cast<double>(size.value());
      elements = std::max(elements, count);
    }
    if (node.kind() == Node::Kind::kCapture) {
      facts.values = {CapturedValue(node)};
      facts.source_elements = static_cast<int64_t>(elements);
      return facts.constant = true;
    }
    if (!node.is_call() || node.op().traits().structural || node.has_effect() ||
        !node.size_inputs().empty() || IsWidenedWeights(node) || CallsComposite(node, kInt8Operand))
      return false;
    for (const Node* input : node.inputs()) {
      if (input->type().is_tensor() ? !FactsOf(*input).constant : !input->type().is_static()) {
        return false;
      }
      facts.source_elements = std::max(facts.source_elements, FactsOf(*input).source_elements);
    }
    return facts.constant =
               elements <= static_cast<double>(std::max(facts.source_elements, kMaxNewElements));
  }

  // Keeps the result for as long as other constants need it, and for good if the program does.
  void Evaluate(Node& call) {
    Tensors inputs;
    bool complete = true;
    for (const Node* input : call.inputs()) {
      if (!input->type().is_tensor() && !input->is_tuple()) {
        inputs.push_back(FakeOf(input->type()));
        continue;
      }
      Facts& facts = FactsOf(*input);
      complete &= !facts.values.empty();
      inputs.insert(inputs.end(), facts.values.begin(), facts.values.end());
      if (--facts.pending_uses == 0) facts.values.clear();
    }
    if (!complete) return;
    // A call that fails is left to fail when the program runs.
    const absl::StatusOr<Tensors> result = Catch([&]() -> Tensors {
      if (call.Calls(prim::getitem)) return {inputs[call.attr("index").integer()]};
      return Dispatch({call.op(), std::move(inputs), call.attrs()});
    });
    ThrowIfStopped();
    if (!result.ok()) return;
    if (FactsOf(call).pending_uses > 0) FactsOf(call).values = *result;
    // A free view is never replaced, so it goes on needing its source.
    const auto stays = [&](const Node* user) { return !FactsOf(*user).evaluated || IsFree(*user); };
    if (!IsFree(call) && std::ranges::any_of(call.users(), stays)) {
      results_.emplace_back(&call, (*result)[0]);
    }
  }

  Graph& graph_;
  std::vector<Facts> facts_;
  std::vector<std::pair<Node*, Tensor>> results_;
};

}  // namespace

bool FoldConstants(Graph& graph) {
  const Isolation isolation(Isolation::Keep::kNothing);
  return Folder(graph).Run();
}

}  // namespace isotrace::runtime
