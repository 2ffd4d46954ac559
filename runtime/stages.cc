#include "isotrace/runtime/stages.h"

#include <cstddef>
#include <utility>

#include "isotrace/ir/primitives.h"

namespace isotrace::runtime {
namespace {

// The calls of each stage.
using Pieces = std::vector<std::vector<const Node*>>;

bool RunsOnTensors(const Node& call) {
  return call.op().traits().structural || call.op().kind() == Op::Kind::kCustom;
}

Pieces Cut(const Graph& graph) {
  Pieces pieces;
  std::vector<const Node*> pure;
  for (const Node& node : graph) {
    // The bindings know every size, and a tuple's stage defines its elements.
    if (!node.is_call() || node.Calls(prim::sym_size) || node.Calls(prim::getitem)) continue;
    if (!RunsOnTensors(node)) {
      pure.push_back(&node);
      continue;
    }
    // A key needs no operand, so it is drawn ahead of the pure calls instead of parting them.
    if (!node.Calls(prim::next_key) && !pure.empty()) pieces.push_back(std::exchange(pure, {}));
    pieces.push_back({&node});
  }
  if (!pure.empty()) pieces.push_back(std::move(pure));
  return pieces;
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

std::vector<Stage> SplitIntoStages(const Graph& graph, Fusions fusions) {
  const Pieces pieces = Cut(graph);
  const size_t end = pieces.size();
  std::vector<size_t> made_in(graph.id_limit(), end);
  for (size_t i = 0; i < end; ++i) {
    for (const Node* call : pieces[i]) made_in[call->id()] = i;
  }
  // Going backwards, the first use that is met is the last.
  constexpr size_t kUnused = SIZE_MAX;
  std::vector<size_t> used_in(graph.id_limit(), kUnused);
  for (const Node* result : graph.output()->inputs()) used_in[result->id()] = end;
  std::vector<Stage> stages(end);
  for (size_t i = end; i-- > 0;) {
    Stage& stage = stages[i];
    for (const Node* call : pieces[i]) {
      if (used_in[call->id()] != kUnused) stage.results.push_back(call);
      for (const Node* input : call->inputs()) {
        size_t& use = used_in[input->id()];
        if (!input->type().is_tensor() || made_in[input->id()] == i || use == i) continue;
        stage.inputs.push_back(input);
        stage.last_use.push_back(std::exchange(use, i) == kUnused);
      }
    }
    if (RunsOnTensors(*pieces[i][0])) {
      stage.call = pieces[i][0];
    } else {
      stage.groups = Schedule(graph, pieces[i], fusions);
    }
  }
  return stages;
}

}  // namespace isotrace::runtime
