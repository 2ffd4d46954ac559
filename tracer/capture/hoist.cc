// Moves the work that a loop's calls have in common out of a program.
#include <algorithm>

#include "isotrace/ir/error.h"
#include "isotrace/ir/passes.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/verifier.h"
#include "isotrace/tracer/program.h"

namespace isotrace {
namespace {

// What a value depends on, from least to most.
enum class Source : uint8_t { kWeights, kFixedInputs, kAnything };

std::vector<Source> SourcesOf(const Graph& graph, const Nodes& fixed) {
  std::vector<Source> sources(graph.id_limit(), Source::kWeights);
  for (const Node& node : graph) {
    Source& source = sources[node.id()];
    if (node.kind() == Node::Kind::kPlaceholder) {
      source = std::ranges::count(fixed, &node) > 0 ? Source::kFixedInputs : Source::kAnything;
    } else if (node.kind() == Node::Kind::kOutput ||
               // An expansion is free where it stands, and would be written out as a result.
               (node.is_call() && (node.has_effect() || node.op().traits().binds_symbol ||
                                   node.Calls(prim::expand)))) {
      source = Source::kAnything;
    }
    for (const Node* input : node.inputs()) source = std::max(source, sources[input->id()]);
    for (const Node* input : node.size_inputs()) source = std::max(source, sources[input->id()]);
  }
  return sources;
}

// The calls of `graph` that depend on no more than `inputs`, as a function of those.
Graph Prelude(const Graph& graph, const std::vector<Source>& sources, const Nodes& inputs,
              const Nodes& results) {
  Graph prelude;
  std::vector<Node*> copies(graph.id_limit());
  const auto copied = [&](const Nodes& nodes) {
    Nodes found;
    for (const Node* node : nodes)
      found.push_back(node->is_literal() ? prelude.Literal(node->type()) : copies[node->id()]);
    return found;
  };
  for (const Node* input : inputs)
    copies[input->id()] = prelude.AddPlaceholder(input->name(), input->type());
  for (const SymBool& guard : graph.guards()) {
    bool is_bound = true;
    guard.Substitute([&](const Symbol& symbol) -> SymInt {
      is_bound &= prelude.Binder(symbol) != nullptr;
      return symbol;
    });
    if (is_bound) prelude.sizes().Assume(guard);
  }
  for (const Node& node : graph) {
    if (node.kind() == Node::Kind::kCapture) {
      copies[node.id()] = prelude.AddCapture(node.name(), node.type(), node.payload());
    } else if (node.is_call() && sources[node.id()] != Source::kAnything) {
      copies[node.id()] = prelude.AddTypedCall(node.op(), copied(node.inputs()), node.attrs(),
                                               node.types(), node.name());
      prelude.SetOrigin(copies[node.id()], node.origin());
    }
  }
  prelude.SetOutputs(copied(results));
  EliminateDeadCode(prelude);
  return prelude;
}

}  // namespace

absl::StatusOr<std::pair<Program, Program>> Hoist(const Program& program,
                                                  const std::vector<std::string>& inputs) {
  return Catch([&] {
    Graph rest = program.graph().Clone();
    Nodes fixed, passed;
    for (const std::string& name : inputs) {
      Node* input = rest.Find(name);
      if (input == nullptr || input->kind() != Node::Kind::kPlaceholder ||
          !input->type().is_tensor())
        Fail("the program has no tensor input named ", name);
      if (std::ranges::count(fixed, input) > 0) Fail(name, " is named twice");
      fixed.push_back(input);
    }
    const std::vector<Source> sources = SourcesOf(rest, fixed);
    const auto stays = [&](const Node* user) { return sources[user->id()] == Source::kAnything; };
    for (Node& node : rest) {
      if (node.is_call() && !node.is_tuple() && node.type().is_tensor() &&
          sources[node.id()] == Source::kFixedInputs && std::ranges::any_of(node.users(), stays))
        passed.push_back(&node);
    }
    Graph first = Prelude(rest, sources, fixed, passed);
    for (Node* value : passed)
      rest.ReplaceAllUses(value, rest.AddPlaceholder("hoisted", value->type()));
    EliminateDeadCode(rest);
    ThrowIfError(Verify(first));
    ThrowIfError(Verify(rest));

    TreeSpec arguments = program.argument_structure();
    arguments.children.push_back(TreeSpec::FlatList(passed.size()));
    const internal::WeightTable table = {program.weight_table().names};
    return std::pair(
        Program(std::move(first), TreeSpec::FlatList(fixed.size()),
                TreeSpec::FlatList(passed.size()), table),
        Program(std::move(rest), std::move(arguments), program.result_structure(), table));
  });
}

}  // namespace isotrace
