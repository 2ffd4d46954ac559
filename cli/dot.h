// A graph in Graphviz's language.
#ifndef ISOTRACE_CLI_DOT_H_
#define ISOTRACE_CLI_DOT_H_

#include <string>
#include <vector>

#include "isotrace/ir/graph.h"

namespace isotrace::cli {

using NodeGroups = std::vector<std::vector<const Node*>>;

// Each subgraph is a cluster, and so is each of `fused`. A node in several goes in the first.
std::string ToDot(const Graph& graph, const std::vector<std::string>& output_names,
                  const NodeGroups& fused);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_DOT_H_
