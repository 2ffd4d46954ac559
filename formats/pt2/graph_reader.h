// Runs the nodes of an exported graph as op functions, under the trace that records them.
#ifndef ISOTRACE_FORMATS_PT2_GRAPH_READER_H_
#define ISOTRACE_FORMATS_PT2_GRAPH_READER_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "isotrace/formats/import/problems.h"
#include "isotrace/formats/pt2/alias.h"
#include "isotrace/formats/pt2/number.h"
#include "isotrace/formats/pt2/sizes.h"
#include "isotrace/formats/pt2/slot.h"

namespace isotrace::pt2 {

// None, a tensor or a number.
using Value = std::variant<std::monostate, Alias*, Number>;
using Values = std::vector<Value>;

// Both throw for a value of another kind.
Alias& AsAlias(const Value& value);
const Number& AsNumber(const Value& value);
// A tensor's current value, a number as an operand, or undefined for None.
Tensor ToOperand(const Value& value);

// What a graph shares with its subgraphs.
struct Context {
  Sizes& sizes;
  formats::Problems problems;
  std::deque<Alias> aliases;
  int64_t nodes_read = 0;  // A branch may be read twice, at each level of nesting.
  bool autocast = false;
  bool in_branch = false;
  // After an op whose result PyTorch records with a wrong rank, the shapes that follow say nothing.
  bool shapes_are_wrong = false;
};

// A node that cannot be read goes into the problems, and stand-ins of the recorded types take the
// place of its results, so that one pass finds everything.
class GraphReader {
 public:
  GraphReader(Context& context, const Json& graph);

  Context& context() const { return context_; }
  const std::vector<Slot>& inputs() const { return inputs_; }

  void Define(std::string_view name, Value value);
  // Has `make` give the value when it is first used, if ever.
  void Defer(std::string_view name, std::function<Value()> make);
  Value Get(const Slot& slot);
  Values GetAll(const std::vector<Slot>& slots);

  // The TensorMeta of a tensor, or the SymInt of an integer, that the graph names.
  const Json& Recorded(const Slot& slot) const;
  // The type of none if it is not known beforehand.
  Type RecordedType(const Slot& slot) const;
  // `tensor` as what `slot` names: in memory of its own, or read as a number.
  Value ValueFor(const Slot& slot, const Tensor& tensor);
  Value StandIn(const Slot& slot);

  // The inputs must be defined. It ends early if `stop`, which it asks before each node, says so.
  void RunNodes(absl::FunctionRef<bool()> stop = [] { return false; });
  // A part of the graph's nodes.
  void RunNodes(
      absl::Span<const Json> nodes, absl::FunctionRef<bool()> stop = [] { return false; });
  std::vector<Slot> outputs() const { return SlotsOfAll(graph_["outputs"]); }

 private:
  void RunNode(const Json& node);
  Values Evaluate(std::string_view target, const Json& node, const std::vector<Slot>& outputs);
  void CheckResult(const Slot& slot, const Value& value);

  Context& context_;
  const Json& graph_;
  std::vector<Slot> inputs_;
  absl::flat_hash_map<std::string_view, const Json*> tensor_metas_, integer_sizes_;
  absl::flat_hash_map<std::string_view, Value> values_;
  absl::flat_hash_map<std::string_view, std::function<Value()>> deferred_;
};

// The kinds of node that have files of their own. Each gives a value for each of `outputs`, and
// None for one that it does not compute. `name` has no namespace if that is aten or higher_order.
Values CallAten(GraphReader& reader, std::string_view name, absl::Span<const Json> inputs,
                const std::vector<Slot>& outputs);
bool IsHigherOrder(std::string_view name);
Values CallHigherOrder(GraphReader& reader, std::string_view name, const Json& node,
                       const std::vector<Slot>& outputs);

// The name that CallAten takes for a target such as torch.ops.aten.add.Tensor.
std::string OverloadName(std::string_view target);

// torch.vmap leaves its function's nodes in the graph, between two that enter and leave a level.
bool EntersVmap(const Json& node);
// Runs the nodes from such a one to its partner, and gives their number.
size_t RunVmap(GraphReader& reader, absl::Span<const Json> nodes);

}  // namespace isotrace::pt2

#endif  // ISOTRACE_FORMATS_PT2_GRAPH_READER_H_
