// A traced function: FX's GraphModule.
#ifndef ISOTRACE_TRACER_PROGRAM_H_
#define ISOTRACE_TRACER_PROGRAM_H_

#include <map>
#include <memory>
#include <optional>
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

namespace internal {

// What a program knows of its weights besides their values.
struct WeightTable {
  struct Entry {
    std::string input;  // The capture that it is, or the placeholder of a buffer that changes.
    bool trainable = false;
    Tensor unused;  // In place of an input, if the graph has no need of it.
  };

  // By their names in the model that the program came from. Without them, captures go by their own.
  std::optional<std::map<std::string, Entry>> names;
  // Bytes in the formats of some processor's kernels, under keys that only the runtime reads.
  std::map<std::string, Tensor> packed;
};

// The leaves of `arguments` in the order of `wanted`. Throws for another structure.
std::vector<Tensor> Arrange(const TreeSpec& wanted, const FlatTree& arguments);

}  // namespace internal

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
  Program(Graph graph, TreeSpec arguments, TreeSpec results, internal::WeightTable table = {});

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
    return Unflatten<Result>(
        result_structure(),
        Call(internal::Arrange(argument_structure(), Flatten(std::tie(arguments...)))));
  }

  // A program with a copy of the graph that `edit` has changed, verified. `edit` may throw.
  absl::StatusOr<Program> Edit(absl::FunctionRef<void(Graph&)> edit) const;

  // In what follows, weights have the names of PyTorch's state dict if the program was exported,
  // and otherwise those of its captures. docs/training.md is the guide.
  using Weights = std::map<std::string, Tensor>;

  // All of them, with a tied one under each of its names. A buffer that the model changes is there
  // if `buffers`, which are as in ModelState, have it.
  Weights weights(const Weights& buffers = {}) const;
  // Those to train whose names start with `prefix`: floating parameters that the graph uses, each
  // once.
  Weights parameters(std::string_view prefix = "") const;
  // The program with some of them replaced by tensors of the same types, which may be those of a
  // running trace or transform.
  absl::StatusOr<Program> WithWeights(const Weights& weights) const;
  // The program with one more argument, last: a map like `weights`, in their place.
  absl::StatusOr<Program> WithWeightsAsArgument(const Weights& weights) const;

  const internal::WeightTable& weight_table() const { return state_->table; }

 private:
  struct State {
    Graph graph;
    TreeSpec arguments, results;
    internal::WeightTable table;
  };

  std::shared_ptr<const State> state_;
};

// Splits off the work that depends only on weights and on the placeholders named `inputs`, for a
// loop in which those stay the same. The first program takes them, and gives a list. The second is
// `program` with that list as one more argument, last.
absl::StatusOr<std::pair<Program, Program>> Hoist(const Program& program,
                                                  const std::vector<std::string>& inputs);

// Program::Call for a bare graph, such as the subgraph of a control-flow op.
std::vector<Tensor> CallGraph(const Graph& graph, absl::Span<const Tensor> inputs);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_PROGRAM_H_
