#include "isotrace/ir/verifier.h"

#include <algorithm>

#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/bookkeeping.h"

namespace isotrace {
namespace {

class Verifier {
 public:
  Verifier(const Graph& graph, int depth)
      : graph_(graph), depth_(depth), sizes_(graph.sizes()), defined_(graph.id_limit()) {
    limits::kSubgraphDepth.Check(depth);
    sizes_.set_policy(ShapeEnv::Policy::kRefuse);
  }

  void Run() {
    if (graph_.output() == nullptr) Fail("the graph has no output");
    const ShapeEnv::Scope scope(&sizes_);
    for (const Node& node : graph_) {
      try {
        CheckNode(node);
      } catch (const Error& error) {
        FailWith(error.status().code(), "node ", node.name(), ": ", error.what());
      }
    }
    for (const SymBool& guard : graph_.guards()) CheckDefined(guard.expression());
  }

 private:
  void CheckNode(const Node& node) {
    for (const Nodes* used : {&node.inputs(), &node.size_inputs()}) {
      for (const Node* input : *used) {
        if (!input->is_literal() && !defined_[input->id()]) {
          Fail("it uses ", input->name(), ", which does not come before it");
        }
      }
    }
    defined_[node.id()] = true;
    for (const Type& type : node.types())
      type.ForEachSize([&](const SymInt& size) { CheckDefined(size); });
    if (node.is_call()) CheckCall(node);
    if (!node.is_input()) return;
    for (const SymInt& size : node.type().shape()) {
      if (size.range().max < 0) Fail("its type ", node.type(), " has a negative size");
    }
  }

  void CheckDefined(const SymInt& size) const {
    for (const Symbol& symbol : size.symbols()) {
      const Node* binder = graph_.Binder(symbol);
      if (binder == nullptr || !(binder->is_input() || defined_[binder->id()])) {
        Fail("no input or earlier node gives the size ", symbol.name());
      }
    }
  }

  void CheckCall(const Node& node) {
    for (const Attr& attr : node.attrs()) {
      if (attr.is_graph() && attr.graph() != nullptr) Verifier(*attr.graph(), depth_ + 1).Run();
    }
    const Types expected = Infer(node);
    if (expected.size() != node.types().size()) {
      Fail("it has ", node.types().size(), " results, but its op gives ", expected.size());
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      const Type& type = node.types()[i];
      // A new symbol differs from every other, so only its range can be compared.
      const bool equal =
          node.op().traits().binds_symbol
              ? type.number().integer().range() == expected[i].number().integer().range()
              : EqualTypes(type, expected[i], sizes_);
      if (!equal) Fail("its type is ", type, ", but its op gives ", expected[i]);
    }
  }

  static Types Infer(const Node& node) {
    if (node.Calls(prim::getitem) && node.inputs().size() == 1 && node.attrs().size() == 1 &&
        node.input(0)->is_tuple()) {
      const Types& types = node.input(0)->types();
      const int64_t index = node.attr("index").integer();
      if (index < 0 || index >= std::ssize(types)) Fail("its operand has no result ", index);
      return {types[index]};
    }
    if (std::ranges::any_of(node.inputs(), &Node::is_tuple))
      Fail("a tuple is an operand; use getitem");
    return node.op().Infer(node.input_types(), node.attrs());
  }

  const Graph& graph_;
  int depth_;
  ShapeEnv sizes_;
  std::vector<bool> defined_;
};

}  // namespace

absl::Status Verify(const Graph& graph) {
  return Catch([&] { Verifier(graph, 0).Run(); });
}

}  // namespace isotrace
