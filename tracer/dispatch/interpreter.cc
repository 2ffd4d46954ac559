#include "isotrace/tracer/interpreter.h"

#include <algorithm>

#include "isotrace/ir/graph/bindings.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace {
namespace {

// The values of a graph's nodes during one run.
class Frame {
 public:
  Frame(const Graph& graph, const Bindings& bindings)
      : bindings_(bindings), slots_(graph.id_limit()) {}

  void Set(const Node& node, Tensors values) {
    if (!node.users().empty()) slots_[node.id()] = {std::move(values), node.users().size()};
  }

  // Counts as one use of `node`.
  Tensor Take(const Node& node, size_t index = 0) {
    if (node.is_literal() || node.type().is_number())
      return FakeOf(node.type().Substitute(bindings_));
    Slot& slot = slots_[node.id()];
    Tensor value = slot.values.at(index);
    if (--slot.uses == 0) slot.values.clear();
    return value;
  }

  Tensors TakeInputs(const Node& node) {
    Tensors inputs;
    for (const Node* input : node.inputs()) inputs.push_back(Take(*input));
    return inputs;
  }

 private:
  struct Slot {
    Tensors values;
    size_t uses = 0;
  };

  const Bindings& bindings_;
  std::vector<Slot> slots_;
};

// Symbolic sizes are left to each call's bindings.
bool CanBe(const Type& stated, const Type& given) {
  if (!stated.is_tensor() || !given.is_tensor()) {
    return stated.is_static() && given.is_static() ? stated.Is(given)
                                                   : stated.is_number() && given.is_number();
  }
  return stated.dtype() == given.dtype() &&
         std::ranges::equal(stated.shape(), given.shape(), [](const SymInt& a, const SymInt& b) {
           return !a.is_constant() || !b.is_constant() || a.Is(b);
         });
}

const Tensor& LiveValue(const Node& capture) {
  const Tensor& value = Revive(CapturedValue(capture));
  const ShapeEnv* sizes = ShapeEnv::Current();
  for (const Symbol& symbol : value.type().number().integer().symbols()) {
    if (sizes == nullptr || !sizes->Sees(symbol)) {
      Fail("the program closes over the size ", symbol.name(), " of a trace that has ended");
    }
  }
  return value;
}

}  // namespace

std::vector<Tensor> Interpreter::Run(absl::Span<const Tensor> arguments) {
  if (graph_.output() == nullptr) Fail("the graph has no output");
  CheckArgumentCount(graph_, arguments.size());
  std::vector<Tensor> inputs;
  for (const Tensor& argument : arguments) inputs.push_back(Revive(argument));
  for (const Node* capture : graph_.captures()) inputs.push_back(LiveValue(*capture));
  return RunWithCaptures(std::move(inputs));
}

std::vector<Tensor> Interpreter::RunWithCaptures(std::vector<Tensor> inputs) {
  OperandTypes types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  Bindings bindings(graph_, types);
  bindings.CheckGuards();

  Frame frame(graph_, bindings);
  auto input = inputs.begin();
  for (const Node* node = &*graph_.begin(); node != graph_.output(); node = node->next()) {
    if (node->is_input()) {
      frame.Set(*node, {std::move(*input++)});
    } else if (node->Calls(prim::getitem)) {
      frame.Set(*node, {frame.Take(*node->input(0), node->attr("index").integer())});
    } else if (node->Calls(prim::sym_size)) {
      frame.Take(*node->input(0));  // The bindings know the size.
    } else {
      const NameScope scope(node->scope());
      Tensors results = RunCall(*node, {node->op(), frame.TakeInputs(*node),
                                        Substitute(node->attrs(), bindings), node->source()});
      if (results.size() != node->types().size()) {
        Fail(node->name(), " gave ", results.size(), " results instead of ", node->types().size());
      }
      if (node->op().traits().binds_symbol)
        bindings.BindItem(*node, results[0].type().number().integer());
      frame.Set(*node, std::move(results));
    }
  }
  const Tensors results = frame.TakeInputs(*graph_.output());
  return {results.begin(), results.end()};
}

Tensors Interpreter::RunCall(const Node& /*node*/, const OpCall& call) { return Dispatch(call); }

const Tensor& CapturedValue(const Node& capture) {
  const auto* value = std::any_cast<Tensor>(&capture.payload());
  if (value == nullptr) Fail("the capture ", capture.name(), " has no value");
  if (!CanBe(capture.type(), value->type())) {
    Fail("the capture ", capture.name(), " must be ", capture.type(), ", but is ", value->type());
  }
  return *value;
}

Node* AddConstant(Graph& graph, const Tensor& value, std::string_view name) {
  if (!value.type().is_tensor() || !value.type().is_static() || IsLiveHandle(value)) {
    Fail("a constant must be a tensor of static shape that is not being traced");
  }
  return graph.AddCapture(name, value.type(), Revive(value));
}

}  // namespace isotrace
