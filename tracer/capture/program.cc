#include "isotrace/tracer/program.h"

#include <map>

#include "isotrace/ir/parser.h"
#include "isotrace/ir/verifier.h"
#include "isotrace/tracer/capture/retrace.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/mode_stack.h"

namespace isotrace {
namespace {

// A capture may still lack its value, but must not have a wrong one.
void VerifyWithCaptures(const Graph& graph) {
  ThrowIfError(Verify(graph));
  for (const Node* capture : graph.captures()) {
    if (capture->payload().has_value()) CapturedValue(*capture);
  }
}

// An edit may change the number of inputs or results, and the structure then no longer applies.
TreeSpec StructureFor(size_t leaves, const TreeSpec& before) {
  return before.LeafCount() == leaves ? before : TreeSpec::FlatList(leaves);
}

// Appends the leaves of `given`, which start at `first`, in the order of `wanted`. False if the two
// differ in more than the order of their keys.
bool Collect(const TreeSpec& wanted, const TreeSpec& given, const Tensor* first,
             std::vector<Tensor>& leaves) {
  if (wanted.kind != given.kind || !wanted.number.Is(given.number) || wanted.text != given.text ||
      wanted.children.size() != given.children.size()) {
    return false;
  }
  if (given.is_leaf()) leaves.push_back(*first);
  // The children of a list all have one key, and so keep their order.
  std::multimap<std::string_view, std::pair<const TreeSpec*, const Tensor*>> unused;
  for (const TreeSpec& child : given.children) {
    unused.insert({child.key, {&child, first}});
    first += child.LeafCount();
  }
  for (const TreeSpec& child : wanted.children) {
    const auto match = unused.lower_bound(child.key);
    if (match == unused.end() || match->first != child.key ||
        !Collect(child, *match->second.first, match->second.second, leaves)) {
      return false;
    }
    unused.erase(match);
  }
  return true;
}

}  // namespace

Program::Program(Graph graph, TreeSpec arguments, TreeSpec results, internal::WeightTable table)
    : state_(std::make_shared<const State>(
          State{std::move(graph), std::move(arguments), std::move(results), std::move(table)})) {}

absl::StatusOr<Program> Program::FromGraph(Graph graph) {
  if (absl::Status status = Catch([&] { VerifyWithCaptures(graph); }); !status.ok()) return status;
  TreeSpec arguments = TreeSpec::FlatList(graph.placeholders().size());
  TreeSpec results = TreeSpec::FlatList(graph.output()->inputs().size());
  if (results.children.size() == 1) results = {.kind = TreeSpec::Kind::kTensor};
  return Program(std::move(graph), std::move(arguments), std::move(results));
}

absl::StatusOr<Program> Program::Parse(std::string_view text, const std::vector<Tensor>& captures) {
  return Catch([&] {
    Graph graph = ValueOrThrow(ParseGraph(text));
    if (captures.size() != graph.captures().size()) {
      Fail("the graph has ", graph.captures().size(), " captures, but ", captures.size(),
           " values were given");
    }
    for (size_t i = 0; i < captures.size(); ++i) graph.SetPayload(graph.captures()[i], captures[i]);
    return ValueOrThrow(FromGraph(std::move(graph)));
  });
}

std::vector<Tensor> Program::captures() const {
  std::vector<Tensor> values;
  for (const Node* capture : graph().captures()) values.push_back(CapturedValue(*capture));
  return values;
}

std::vector<Tensor> Program::Call(const std::vector<Tensor>& inputs) const {
  return CallGraph(graph(), inputs);
}

std::vector<Tensor> internal::Arrange(const TreeSpec& wanted, const FlatTree& arguments) {
  std::vector<Tensor> leaves;
  if (!Collect(wanted, arguments.spec, arguments.leaves.data(), leaves)) {
    Fail("the program takes ", wanted, ", but was given ", arguments.spec);
  }
  return leaves;
}

absl::StatusOr<Program> Program::Edit(absl::FunctionRef<void(Graph&)> edit) const {
  return Catch([&] {
    Graph copy = graph().Clone();
    edit(copy);
    VerifyWithCaptures(copy);
    TreeSpec arguments = StructureFor(copy.placeholders().size(), argument_structure());
    TreeSpec results = StructureFor(copy.output()->inputs().size(), result_structure());
    // The edit may have changed what was packed.
    return Program(std::move(copy), std::move(arguments), std::move(results),
                   {weight_table().names});
  });
}

std::vector<Tensor> CallGraph(const Graph& graph, absl::Span<const Tensor> inputs) {
  return internal::Replay(graph).Run(inputs);
}

}  // namespace isotrace
