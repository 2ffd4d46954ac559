#include "isotrace/cli/dot.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "isotrace/cli/dot_label.h"
#include "isotrace/cli/escape.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::cli {
namespace {

// Text is dark on a light fill, and whatever lies on the bare page is mid-grey, so the drawing
// suits a white page and a dark one.
constexpr std::string_view kPreamble = R"(digraph model {
  graph [rankdir=LR, bgcolor=transparent, nodesep=0.2, ranksep=0.3, pad=0.1, labeljust=l,
         fontname="Arial,Helvetica,sans-serif", fontsize=10];
  node [shape=box, style="rounded,filled", color="#8b95a1", fillcolor="#ffffff", width=0, height=0,
        margin="0.07,0.05", fontname="Arial,Helvetica,sans-serif", fontsize=12, fontcolor="#1f2937"];
  edge [color="#808a96", arrowsize=0.6, fontname="Arial,Helvetica,sans-serif", fontsize=10, fontcolor="#808a96"];
)";
constexpr std::string_view kEndStyle = R"(, color="#5b8cc7", fillcolor="#dceafb")";
constexpr std::string_view kCaptureStyle = R"(, style=filled, fillcolor="#e9ecef")";
constexpr std::string_view kSubgraphStyle =
    R"(style="rounded,filled", color="#a5aeb9", fillcolor="#f1f3f6", fontcolor="#4b5563")";
constexpr std::string_view kFusedStyle =
    R"(style="rounded,filled", color="#d6a243", fillcolor="#fdf1d8", fontcolor="#7c5410")";

// An edge stands for a getitem, and a label names the symbol that a sym_size stands for.
bool IsDrawn(const Node& node) {
  if (node.Calls(prim::sym_size)) {
    return std::ranges::any_of(node.users(), [&](const Node* user) {
      return std::ranges::count(user->inputs(), &node) > 0;
    });
  }
  return node.is_input() || (node.is_call() && !node.Calls(prim::getitem));
}

// Identifiers are a graph's prefix and a number, so no name from the model is ever one.
std::string Id(const std::string& prefix, const Node& node) {
  return absl::StrCat(prefix, node.id());
}

class Drawing {
 public:
  explicit Drawing(const NodeGroups& fused) {
    for (size_t i = 0; i < fused.size(); ++i) {
      for (const Node* node : fused[i]) groups_.emplace(node, i);
    }
  }

  std::string Draw(const Graph& graph, const std::vector<std::string>& output_names) && {
    AddGraph(graph, "n");
    for (size_t i = 0; i < output_names.size(); ++i) {
      const Node& result = *graph.output()->input(i);
      const std::string id = absl::StrCat("out", i);
      AddLine(id, " [label=", DotLabel(output_names[i], {result.type().ToString()}), kEndStyle,
              "];");
      AddLine("{rank=sink; ", id, "}");
      AddEdge("n", result, id);
    }
    return absl::StrCat(kPreamble, nodes_, edges_, "}\n");
  }

 private:
  template <typename... Parts>
  void AddLine(const Parts&... parts) {
    absl::StrAppend(&nodes_, std::string(2 * depth_, ' '), parts..., "\n");
  }

  void OpenCluster(const std::string& id, std::string_view label, std::string_view style) {
    AddLine("subgraph cluster_", id, " {");
    ++depth_;
    AddLine("graph [label=<", DotText(label), ">, ", style, "];");
  }

  void CloseCluster() {
    --depth_;
    AddLine("}");
  }

  void AddEdge(const std::string& prefix, const Node& value, const std::string& head,
               std::string_view style = "solid") {
    if (value.is_literal()) return;
    const Node& tail = value.Calls(prim::getitem) ? *value.input(0) : value;
    const std::string edge = absl::StrCat("  ", Id(prefix, tail), " -> ", head, " [style=", style,
                                          &tail != &value && tail.types().size() > 1
                                              ? ", label=" + value.attr("index").ToString()
                                              : "",
                                          "];\n");
    if (known_edges_.insert(edge).second) edges_ += edge;
  }

  void AddGraph(const Graph& graph, const std::string& prefix) {
    std::map<size_t, std::vector<const Node*>> clusters;
    for (const Node& node : graph) {
      if (!IsDrawn(node)) continue;
      if (const auto group = groups_.find(&node); group != groups_.end()) {
        clusters[group->second].push_back(&node);
      } else {
        AddNode(node, prefix);
      }
    }
    for (const auto& [number, members] : clusters) {
      OpenCluster(absl::StrCat(prefix, "fused", number), "fused", kFusedStyle);
      for (const Node* node : members) AddNode(*node, prefix);
      CloseCluster();
    }
  }

  void AddNode(const Node& node, const std::string& prefix) {
    const std::string id = Id(prefix, node);
    AddLine(id, " [label=", DotLabel(node, groups_.contains(&node)),
            node.is_call()                        ? ""
            : node.kind() == Node::Kind::kCapture ? kCaptureStyle
                                                  : kEndStyle,
            "];");
    if (!node.is_call()) return;
    size_t own_operands = node.inputs().size(), index = 0;
    for (const Param& param : node.op().params()) {
      if (param.is_operand()) continue;
      const Attr& attr = node.attrs()[index++];
      if (!attr.is_graph()) continue;
      own_operands =
          AddSubgraph(node, prefix, param, *attr.graph(), absl::StrCat(id, "_", index, "_"));
    }
    for (size_t i = 0; i < own_operands; ++i) AddEdge(prefix, *node.input(i), id);
    for (const Node* size : node.size_inputs()) {
      if (!size->Calls(prim::sym_size)) AddEdge(prefix, *size, id, "dotted");
    }
  }

  // The last operands of `call` flow through the body and into it. Returns the count of the others.
  size_t AddSubgraph(const Node& call, const std::string& prefix, const Param& param,
                     const Graph& body, const std::string& inner) {
    OpenCluster(inner, absl::StrCat(call.op().name(), ": ", param.name), kSubgraphStyle);
    AddGraph(body, inner);
    CloseCluster();
    const size_t count = call.inputs().size();
    const size_t first = count - std::min(count, body.placeholders().size());
    for (size_t i = first; i < count; ++i) {
      AddEdge(prefix, *call.input(i), Id(inner, *body.placeholders()[i - first]), "dashed");
    }
    for (const Node* result : body.output()->inputs()) {
      AddEdge(inner, *result, Id(prefix, call), "dashed");
    }
    return first;
  }

  std::map<const Node*, size_t> groups_;
  size_t depth_ = 1;
  // Edges come last, since a cluster takes in every node that is named inside it.
  std::string nodes_, edges_;
  std::set<std::string> known_edges_;
};

}  // namespace

std::string ToDot(const Graph& graph, const std::vector<std::string>& output_names,
                  const NodeGroups& fused) {
  return Drawing(fused).Draw(graph, output_names);
}

}  // namespace isotrace::cli
