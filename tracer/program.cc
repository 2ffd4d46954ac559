#include "isotrace/tracer/program.h"

#include <ostream>

#include "isotrace/ir/parser.h"
#include "isotrace/ir/verifier.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/retrace.h"

namespace isotrace {
namespace {

// An edit may change the number of inputs or results, and the structure then no longer applies.
TreeSpec StructureFor(size_t leaves, const TreeSpec& before) {
  return before.LeafCount() == leaves ? before : TreeSpec::FlatList(leaves);
}

}  // namespace

Program::Program(Graph graph, TreeSpec arguments, TreeSpec results)
    : state_(std::make_shared<const State>(
          State{std::move(graph), std::move(arguments), std::move(results)})) {}

absl::StatusOr<Program> Program::FromGraph(Graph graph) {
  if (absl::Status status = Verify(graph); !status.ok()) return status;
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
    for (size_t i = 0; i < captures.size(); ++i) {
      Node* node = graph.captures()[i];
      if (node->type().is_static() && !node->type().Is(captures[i].type())) {
        Fail("the capture ", node->name(), " must be ", node->type(), ", but is ",
             captures[i].type());
      }
      graph.SetPayload(node, captures[i]);
    }
    return ValueOrThrow(FromGraph(std::move(graph)));
  });
}

std::vector<Tensor> Program::captures() const {
  std::vector<Tensor> values;
  for (const Node* capture : graph().captures()) values.push_back(CapturedValue(*capture));
  return values;
}

std::ostream& operator<<(std::ostream& out, const Program& program) {
  return out << program.ToString();
}

std::vector<Tensor> Program::Call(const std::vector<Tensor>& inputs) const {
  return CallGraph(graph(), inputs);
}

void Program::CheckStructure(const TreeSpec& arguments) const {
  if (arguments != argument_structure()) {
    Fail("the program takes ", argument_structure().ToString(), ", but was given ",
         arguments.ToString());
  }
}

absl::StatusOr<Program> Program::Edit(absl::FunctionRef<void(Graph&)> edit) const {
  return Catch([&] {
    Graph copy = graph().Clone();
    edit(copy);
    ThrowIfError(Verify(copy));
    TreeSpec arguments = StructureFor(copy.placeholders().size(), argument_structure());
    TreeSpec results = StructureFor(copy.output()->inputs().size(), result_structure());
    return Program(std::move(copy), std::move(arguments), std::move(results));
  });
}

std::vector<Tensor> CallGraph(const Graph& graph, absl::Span<const Tensor> inputs) {
  return internal::Replay(graph).Run(inputs);
}

}  // namespace isotrace
