// A traced function: FX's GraphModule.
#ifndef ISOTRACE_TRACER_PROGRAM_H_
#define ISOTRACE_TRACER_PROGRAM_H_

#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "isotrace/ir/graph.h"
#include "isotrace/ir/printable.h"
#include "isotrace/tracer/tree.h"

namespace isotrace {

// A graph, which holds its guards and captured tensors, and the structure of its arguments and
// results. It is immutable, cheap to copy and safe to share between threads.
class Program {
 public:
  // Verifies `graph`. Its arguments and results are flat lists.
  static absl::StatusOr<Program> FromGraph(Graph graph);
  // Reads the text form. `captures` has a value for each capture, in order.
  static absl::StatusOr<Program> Parse(std::string_view text,
                                       const std::vector<Tensor>& captures = {});
  // Takes `graph` on trust.
  Program(Graph graph, TreeSpec arguments, TreeSpec results);

  const Graph& graph() const { return state_->graph; }
  std::shared_ptr<const Graph> shared_graph() const { return {state_, &state_->graph}; }
  const std::vector<SymBool>& guards() const { return graph().guards(); }
  std::vector<Tensor> captures() const;
  // A list with an element for each parameter of the function.
  const TreeSpec& argument_structure() const { return state_->arguments; }
  const TreeSpec& result_structure() const { return state_->results; }

  std::string ToTable() const { return graph().ToTable(); }
  std::string ToString() const { return graph().ToString(); }
  ISOTRACE_PRINTABLE(Program);

  // Runs the graph through the mode stack on a tensor for each placeholder, so enclosing traces
  // record its ops and take on its guards. Like an op it throws: for a wrong count, dtype or shape,
  // and for a failed guard.
  std::vector<Tensor> Call(const std::vector<Tensor>& inputs) const;

  // The same, with the function's own nested arguments and result. Constants among the arguments
  // must be those that it was traced with. The entries of maps and structs go by their names.
  template <typename Result = Tensor, typename... Arguments>
  Result Invoke(const Arguments&... arguments) const {
    return Unflatten<Result>(result_structure(), Call(Arrange(Flatten(std::tie(arguments...)))));
  }

  // A program with a copy of the graph that `edit` has changed, verified. `edit` may throw.
  absl::StatusOr<Program> Edit(absl::FunctionRef<void(Graph&)> edit) const;

 private:
  struct State {
    Graph graph;
    TreeSpec arguments, results;
  };

  // The leaves in the order of the placeholders. Throws for another structure.
  std::vector<Tensor> Arrange(const FlatTree& arguments) const;

  std::shared_ptr<const State> state_;
};

// Program::Call for a bare graph, such as the subgraph of a control-flow op.
std::vector<Tensor> CallGraph(const Graph& graph, absl::Span<const Tensor> inputs);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_PROGRAM_H_
