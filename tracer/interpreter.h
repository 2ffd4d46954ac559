// Runs a graph node by node through the mode stack.
#ifndef ISOTRACE_TRACER_INTERPRETER_H_
#define ISOTRACE_TRACER_INTERPRETER_H_

#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "isotrace/ir/graph.h"
#include "isotrace/tracer/op_call.h"

namespace isotrace {

// Subclass it to watch or change how calls run, as with torch.fx.Interpreter.
class Interpreter {
 public:
  // `graph` must outlive the interpreter.
  explicit Interpreter(const Graph& graph) : graph_(graph) {}
  virtual ~Interpreter() = default;

  // Checks the arguments and the guards, runs the calls, and frees each value after its last use.
  std::vector<Tensor> Run(absl::Span<const Tensor> arguments);

 protected:
  // The same, with a value for each capture after the arguments.
  std::vector<Tensor> RunWithCaptures(std::vector<Tensor> inputs);

  // Gives the results of `node`, whose operands and sizes `call` holds. By default it dispatches
  // the call. `sym_size` and `getitem` nodes do not come here.
  virtual Tensors RunCall(const Node& node, const OpCall& call);

 private:
  const Graph& graph_;
};

// The tensor that a capture node holds. Throws if it holds none, as in a parsed graph.
const Tensor& CapturedValue(const Node& capture);

// Adds a capture node that holds `value`, which must have data or be fake, and not be a handle.
Node* AddConstant(Graph& graph, const Tensor& value, std::string_view name = "constant");

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_INTERPRETER_H_
