// Cuts a graph where the values have to be tensors: at the calls that no provider takes, which
// are control flow, keys, `item` and most custom ops.
#ifndef ISOTRACE_RUNTIME_SCHEDULE_STAGES_H_
#define ISOTRACE_RUNTIME_SCHEDULE_STAGES_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/ir/graph.h"
#include "isotrace/runtime/schedule/schedule.h"

namespace isotrace::runtime {

// Either one call that is carried out on tensors, or groups that become a plan.
struct Stage {
  const Node* call = nullptr;
  std::vector<Group> groups;
  // Some guard is checked only after a later `item`. The calls' types may rest on it, and so be
  // wrong for the sizes of a run that is going to fail.
  bool awaits_guards = false;

  // The tensors that it takes from earlier stages and from the graph's inputs, each once.
  std::vector<const Node*> inputs;
  // Those that never change, once SetConstantsApart has taken them out of `inputs`.
  std::vector<const Node*> constants;
  // For each input, whether no later stage and no result of the graph needs it.
  std::vector<bool> last_use;
  // What the groups leave for later stages and for the graph's results.
  std::vector<const Node*> results;
  // For the body of a loop, how many of the first inputs change from turn to turn.
  std::optional<size_t> varying_inputs;

  void SetConstantsApart(absl::FunctionRef<bool(const Node*)> is_constant);
};

// Most graphs are one stage. `graph` has no composite that lacks a kernel.
std::vector<Stage> SplitIntoStages(const Graph& graph, Placer placer, Fusions fusions);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_SCHEDULE_STAGES_H_
