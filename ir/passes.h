// A pipeline of graph passes, and the passes that need nothing but the graph.
#ifndef ISOTRACE_IR_PASSES_H_
#define ISOTRACE_IR_PASSES_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "isotrace/ir/graph.h"

namespace isotrace {

// Edits a graph, and returns whether it changed anything. It may throw.
using Pass = std::function<bool(Graph&)>;

class PassPipeline {
 public:
  PassPipeline& Add(std::string name, Pass pass);
  // Repeats the passes until a round changes nothing. Not settling within `rounds` is an error.
  PassPipeline& RepeatUpTo(int rounds);
  // Called after each pass that changed a graph, to dump it for example.
  PassPipeline& OnChange(std::function<void(std::string_view pass, const Graph&)> observer);
  // Leaves alone the subgraphs of the calls that `opaque` picks.
  PassPipeline& SkipSubgraphsOf(std::function<bool(const Node&)> opaque);

  // Runs each pass on the subgraphs and then on the graph, verifies what it changed, and returns
  // whether anything did. An error names the pass, and leaves the graph as that pass left it.
  absl::StatusOr<bool> Run(Graph& graph) const;

 private:
  struct Step {
    std::string name;
    Pass pass;
  };

  bool RunRound(Graph& graph) const;

  std::vector<Step> steps_;
  int rounds_ = 0;
  std::function<void(std::string_view, const Graph&)> observer_;
  std::function<bool(const Node&)> opaque_;
};

// Runs `pass` on a copy of each subgraph of `graph`'s own nodes, and keeps those that it changed.
bool RunOnSubgraphs(Graph& graph, absl::FunctionRef<bool(Graph&)> pass);

// Erases the calls and captures that no result needs. Effects and sizes read from data stay.
bool EliminateDeadCode(Graph& graph);

// Replaces each call with an earlier one of the same op and arguments.
bool EliminateCommonSubexpressions(Graph& graph);

}  // namespace isotrace

#endif  // ISOTRACE_IR_PASSES_H_
