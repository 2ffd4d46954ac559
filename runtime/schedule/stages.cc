#include "isotrace/runtime/schedule/stages.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

// The calls of each stage.
using Pieces = std::vector<std::vector<const Node*>>;

// Calls with kernels, in order. Each piece has its own copy of the views of constants that it uses,
// because one that another stage handed over would be copied on every run, and never packed.
class PlanPiece {
 public:
  void Add(const Node& call) {
    if (!members_.insert(&call).second) return;
    for (const Node* input : call.inputs()) {
      if (!input->is_call() || members_.contains(input)) continue;
      if (IsConstantView(*input) || IsWidenedWeights(*input) || IsJoinedWeights(*input) ||
          CallsComposite(*input, kInt8Operand))
        Add(*input);
    }
    calls_.push_back(&call);
    if (!call.is_tuple()) return;
    for (const Node* item : call.users()) Add(*item);
  }

  void MoveTo(Pieces& pieces) {
    if (!calls_.empty()) pieces.push_back(std::exchange(calls_, {}));
    members_.clear();
  }

 private:
  std::vector<const Node*> calls_;
  absl::flat_hash_set<const Node*> members_;
};

Pieces Cut(const Graph& graph, Placer placer) {
  Pieces pieces;
  PlanPiece planned;
  for (const Node& node : graph) {
    // The bindings know every size, and a tuple brings its elements along.
    if (!node.is_call() || node.Calls(prim::sym_size) || node.Calls(prim::getitem)) continue;
    if (placer(node) != Placement::kStage) {
      planned.Add(node);
      continue;
    }
    // A key needs no operand, so it is drawn ahead of the other calls instead of parting them.
    if (!node.Calls(prim::next_key)) planned.MoveTo(pieces);
    pieces.push_back({&node});
  }
  planned.MoveTo(pieces);
  return pieces;
}

// Each guard under the first stage that can count on it.
std::multimap<size_t, SymBool> GuardsByStage(const Graph& graph,
                                             const std::vector<size_t>& made_in) {
  std::multimap<size_t, SymBool> guards;
  for (const SymBool& guard : graph.guards()) {
    size_t stage = 0;
    for (const Symbol& symbol : guard.expression().symbols()) {
      const Node& binder = *graph.Binder(symbol);
      if (binder.is_call()) stage = std::max(stage, made_in[binder.id()] + 1);
    }
    guards.emplace(stage, guard);
  }
  return guards;
}

}  // namespace

void Stage::SetConstantsApart(absl::FunctionRef<bool(const Node*)> is_constant) {
  size_t kept = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (is_constant(inputs[i])) {
      constants.push_back(inputs[i]);
    } else {
      last_use[kept] = last_use[i];
      inputs[kept++] = inputs[i];
    }
  }
  inputs.resize(kept);
  last_use.resize(kept);
}

std::vector<Stage> SplitIntoStages(const Graph& graph, Placer placer, Fusions fusions) {
  const Pieces pieces = Cut(graph, placer);
  const size_t end = pieces.size();
  std::vector<size_t> made_in(graph.id_limit(), end);
  // Going backwards, the first use that is met is the last.
  constexpr size_t kUnused = SIZE_MAX;
  std::vector<size_t> used_in(graph.id_limit(), kUnused);
  for (const Node* result : graph.output()->inputs()) used_in[result->id()] = end;
  std::vector<Stage> stages(end);
  for (size_t i = end; i-- > 0;) {
    Stage& stage = stages[i];
    for (const Node* call : pieces[i]) {
      made_in[call->id()] = i;
      if (std::exchange(used_in[call->id()], kUnused) != kUnused) stage.results.push_back(call);
      for (const Node* input : call->inputs()) {
        size_t& use = used_in[input->id()];
        if (!input->type().is_tensor() || made_in[input->id()] == i || use == i) continue;
        stage.inputs.push_back(input);
        stage.last_use.push_back(std::exchange(use, i) == kUnused);
      }
    }
  }
  const std::multimap<size_t, SymBool> guards = GuardsByStage(graph, made_in);
  ShapeEnv checked;
  auto guard = guards.begin();
  for (size_t i = 0; i < end; ++i) {
    Stage& stage = stages[i];
    stage.awaits_guards = guards.upper_bound(i) != guards.end();
    for (; stage.awaits_guards && guard->first <= i; ++guard) checked.Assume(guard->second);
    if (placer(*pieces[i][0]) == Placement::kStage) {
      stage.call = pieces[i][0];
    } else {
      stage.groups =
          Schedule(stage.awaits_guards ? checked : graph.sizes(), pieces[i], placer, fusions);
    }
  }
  return stages;
}

}  // namespace isotrace::runtime
