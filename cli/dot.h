// A graph in Graphviz's language.
#ifndef ISOTRACE_CLI_DOT_H_
#define ISOTRACE_CLI_DOT_H_

#include <string>

#include "isotrace/ir/graph.h"

namespace isotrace::cli {

// Each subgraph of a control-flow op is a cluster.
std::string ToDot(const Graph& graph);

}  // namespace isotrace::cli

#endif  // ISOTRACE_CLI_DOT_H_
