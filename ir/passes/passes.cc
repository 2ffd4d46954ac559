#include "isotrace/ir/passes.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/verifier.h"

namespace isotrace {
namespace {

bool IsPure(const Node& node) {
  return node.is_call() && !node.has_effect() && !node.op().traits().binds_symbol;
}

Nodes CanonicalInputs(const Node& call) {
  Nodes inputs = call.inputs();
  if (call.op().traits().commutative) std::ranges::sort(inputs, {}, &Node::id);
  return inputs;
}

struct CallHash {
  size_t operator()(const Node* call) const {
    size_t hash = absl::HashOf(&call->op(), CanonicalInputs(*call));
    for (const Attr& attr : call->attrs()) hash = absl::HashOf(hash, attr.Hash());
    return hash;
  }
};

struct SameCall {
  bool operator()(const Node* a, const Node* b) const {
    return a->op() == b->op() && CanonicalInputs(*a) == CanonicalInputs(*b) &&
           SameAttrs(a->attrs(), b->attrs());
  }
};

// The graph that holds a subgraph does not know its guards, so a result that they make equal to the
// one before has to be written as that one was.
void KeepResultTypes(Graph& edited, const Graph& before) {
  if (edited.output() == nullptr || before.output() == nullptr) return;
  const Nodes& originals = before.output()->inputs();
  Nodes results = edited.output()->inputs();
  for (size_t i = 0; i < results.size() && i < originals.size(); ++i) {
    const Type &type = results[i]->type(), &original = originals[i]->type();
    if (!SameShape(type.shape(), original.shape()) && EqualTypes(type, original, edited.sizes()))
      results[i] = edited.AddCall(prim::reshape, {results[i]}, {original.shape()});
  }
  edited.SetOutputs(std::move(results));
}

using Opaque = std::function<bool(const Node&)>;

bool RunOnSubgraphsBut(const Opaque& opaque, Graph& graph, absl::FunctionRef<bool(Graph&)> pass) {
  bool changed = false;
  for (Node& node : graph) {
    for (size_t i = 0; i < node.attrs().size(); ++i) {
      if (!node.attrs()[i].is_graph() || (opaque && opaque(node))) continue;
      Graph copy = node.attrs()[i].graph()->Clone();
      if (!pass(copy)) continue;
      KeepResultTypes(copy, *node.attrs()[i].graph());
      graph.SetAttr(&node, i, std::make_shared<const Graph>(std::move(copy)));
      changed = true;
    }
  }
  return changed;
}

bool RunEverywhere(Graph& graph, const Pass& pass, const Opaque& opaque) {
  const bool inner = RunOnSubgraphsBut(
      opaque, graph, [&](Graph& subgraph) { return RunEverywhere(subgraph, pass, opaque); });
  return pass(graph) || inner;
}

}  // namespace

PassPipeline& PassPipeline::Add(std::string name, Pass pass) {
  steps_.push_back({std::move(name), std::move(pass)});
  return *this;
}

PassPipeline& PassPipeline::RepeatUpTo(int rounds) {
  rounds_ = rounds;
  return *this;
}

PassPipeline& PassPipeline::OnChange(std::function<void(std::string_view, const Graph&)> observer) {
  observer_ = std::move(observer);
  return *this;
}

PassPipeline& PassPipeline::SkipSubgraphsOf(Opaque opaque) {
  opaque_ = std::move(opaque);
  return *this;
}

bool PassPipeline::RunRound(Graph& graph) const {
  bool changed = false;
  for (const Step& step : steps_) {
    const absl::Status status = Catch([&] {
      if (!RunEverywhere(graph, step.pass, opaque_)) return;
      changed = true;
      if (observer_) observer_(step.name, graph);
      ThrowIfError(Verify(graph));
    });
    if (!status.ok()) FailWith(status.code(), "pass ", step.name, ": ", status.message());
  }
  return changed;
}

absl::StatusOr<bool> PassPipeline::Run(Graph& graph) const {
  return Catch([&] {
    if (!RunRound(graph)) return false;
    for (int round = 1; rounds_ > 0 && RunRound(graph); ++round) {
      if (round >= rounds_) Fail("the passes still change the graph after ", rounds_, " rounds");
    }
    return true;
  });
}

bool RunOnSubgraphs(Graph& graph, absl::FunctionRef<bool(Graph&)> pass) {
  return RunOnSubgraphsBut(nullptr, graph, pass);
}

bool EliminateDeadCode(Graph& graph) {
  const size_t before = graph.size();
  for (Node* node = graph.output(); node != nullptr; node = node->previous()) {
    const bool constant = node->kind() == Node::Kind::kCapture && node->type().is_static();
    if (node->users().empty() && (constant || IsPure(*node))) graph.Erase(node);
  }
  return graph.size() != before;
}

bool EliminateCommonSubexpressions(Graph& graph) {
  const size_t before = graph.size();
  absl::flat_hash_set<Node*, CallHash, SameCall> seen;
  for (Node& node : graph) {
    // The graph itself keeps to one node for each size that calls mention.
    if (!IsPure(node) || node.type().is_number()) continue;
    const auto [earlier, is_new] = seen.insert(&node);
    if (is_new) continue;
    graph.ReplaceAllUses(&node, *earlier);
    graph.Erase(&node);
  }
  return graph.size() != before;
}

}  // namespace isotrace
