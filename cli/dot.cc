#include "isotrace/cli/dot.h"

#include "absl/strings/str_join.h"
#include "isotrace/cli/escape.h"

namespace isotrace::cli {
namespace {

std::string Label(const Node& node) {
  std::string label = node.name();
  if (node.is_call() && label != node.op().name()) absl::StrAppend(&label, " = ", node.op().name());
  if (node.kind() != Node::Kind::kOutput) {
    absl::StrAppend(&label, "\n", absl::StrJoin(node.types(), ", "));
  }
  if (!node.scope().empty()) absl::StrAppend(&label, "\n", OneLine(node.scope()));
  return DotString(label);
}

// Identifiers are `prefix` and a number, so no name from the model is ever one.
void AddGraph(const Graph& graph, const std::string& prefix, const std::string& indent,
              std::string& text) {
  const auto id = [&](const Node& node) { return absl::StrCat(prefix, node.id()); };
  for (const Node& node : graph) {
    const char* const style = node.is_call()                        ? ""
                              : node.kind() == Node::Kind::kCapture ? ", style=dashed"
                                                                    : ", shape=ellipse";
    absl::StrAppend(&text, indent, id(node), " [label=", Label(node), style, "];\n");
    for (const Node* input : node.inputs()) {
      if (!input->is_literal()) absl::StrAppend(&text, indent, id(*input), " -> ", id(node), ";\n");
    }
    for (const Node* size : node.size_inputs()) {
      absl::StrAppend(&text, indent, id(*size), " -> ", id(node), " [style=dotted];\n");
    }
    for (size_t i = 0; i < node.attrs().size(); ++i) {
      if (!node.attrs()[i].is_graph()) continue;
      const Graph& body = *node.attrs()[i].graph();
      const std::string inner = absl::StrCat(id(node), "_", i, "_");
      absl::StrAppend(&text, indent, "subgraph cluster_", inner, " {\n");
      AddGraph(body, inner, indent + "  ", text);
      absl::StrAppend(&text, indent, "}\n", indent, inner, body.output()->id(), " -> ", id(node),
                      " [style=dashed];\n");
    }
  }
}

}  // namespace

std::string ToDot(const Graph& graph) {
  std::string text = "digraph model {\n  node [shape=box];\n";
  AddGraph(graph, "n", "  ", text);
  return text + "}\n";
}

}  // namespace isotrace::cli
