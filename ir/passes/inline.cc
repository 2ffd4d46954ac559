#include "isotrace/ir/inline.h"

#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/bindings.h"
#include "isotrace/ir/primitives.h"

namespace isotrace {

Nodes Inline(Graph& graph, const Graph& body, const Nodes& arguments,
             const std::optional<Origin>& origin) {
  if (body.output() == nullptr) Fail("the graph to inline has no output");
  CheckArgumentCount(body, arguments.size());
  const ShapeEnv::Scope scope(&graph.sizes());
  OperandTypes types;
  std::vector<Node*> values(body.id_limit());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!graph.Contains(arguments[i])) Fail("an argument is not a value of the graph");
    types.push_back(arguments[i]->type());
    values[body.placeholders()[i]->id()] = arguments[i];
  }
  Bindings bindings(body, types);
  bindings.CheckGuards();

  for (const Node* capture : body.captures()) {
    if (!capture->type().is_static())
      Fail("cannot inline the capture ", capture->name(), " of symbolic size");
    values[capture->id()] = graph.AddCapture(capture->name(), capture->type(), capture->payload());
  }
  const auto inputs_of = [&](const Node& node) {
    Nodes inputs;
    for (const Node* input : node.inputs()) {
      const bool literal = input->is_literal() || input->type().is_number();
      inputs.push_back(literal ? graph.Literal(input->type().Substitute(bindings))
                               : values[input->id()]);
    }
    return inputs;
  };
  for (const Node& node : body) {
    if (!node.is_call() || node.Calls(prim::sym_size)) continue;
    Node* copy =
        node.Calls(prim::getitem)
            ? graph.AddGetitem(values[node.input(0)->id()], node.attr("index").integer())
            : graph.AddCall(node.op(), inputs_of(node), Substitute(node.attrs(), bindings));
    graph.SetOrigin(copy, origin.value_or(node.origin()));
    if (node.op().traits().binds_symbol) bindings.BindItem(node, copy->type().number().integer());
    values[node.id()] = copy;
  }
  return inputs_of(*body.output());
}

}  // namespace isotrace
