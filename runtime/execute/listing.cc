// Describes a compiled graph's kernels and their providers.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "isotrace/ir/error.h"
#include "isotrace/runtime/execute/compiled_graph.h"

namespace isotrace::runtime {
namespace {

using Names = std::vector<std::string_view>;

bool IsStatic(const Node* call) {
  const auto has_sizes = [](const Node* input) { return input->type().is_static(); };
  return call->size_inputs().empty() && std::ranges::all_of(call->inputs(), has_sizes) &&
         std::ranges::all_of(call->types(), &Type::is_static);
}

std::string TakenBy(const Group& group, const Takers& takers) {
  Names names;
  for (const Node* call : group.nodes) {
    const auto found = takers.find(call);
    if (found == takers.end() || std::ranges::count(names, found->second->name()) > 0) continue;
    names.push_back(found->second->name());
  }
  return absl::StrJoin(names, ", then ");
}

// The reference kernels are the last resort of every call, and so named only if they come first.
std::string OfferedTo(const Group& group, const Claims& claims) {
  Names names;
  for (const Provider* provider : claims.On(group.call())) {
    if (names.empty() || provider != &ReferenceProvider()) names.push_back(provider->name());
    // Loops decline no sizes.
    if (provider == &ReferenceProvider() || group.kind == Group::Kind::kFused) break;
  }
  return absl::StrJoin(names, " or ");
}

}  // namespace

std::vector<const CompiledGraph*> CompiledGraph::SubgraphsOf(const Stage& stage) const {
  std::vector<const CompiledGraph*> bodies;
  for (size_t i = 0; stage.call != nullptr && i < stage.call->attrs().size(); ++i) {
    const auto found = subgraphs_.find(&stage.call->attrs()[i]);
    if (found != subgraphs_.end()) bodies.push_back(found->second.get());
  }
  return bodies;
}

void CompiledGraph::ListFusedGroups(std::vector<std::vector<const Node*>>& groups) const {
  for (const Stage& stage : stages_) {
    for (const Group& group : stage.groups) {
      if (group.nodes.size() > 1) groups.push_back(group.nodes);
    }
    for (const CompiledGraph* body : SubgraphsOf(stage)) body->ListFusedGroups(groups);
  }
}

// A provider may decline some sizes, so only making the plan tells. That needs static ones.
std::optional<Takers> CompiledGraph::TakersOf(const Stage& stage, WeightCache& weights) const {
  const auto is_static = [](const Group& group) {
    return std::ranges::all_of(group.nodes, IsStatic);
  };
  if (stage.awaits_guards || !std::ranges::all_of(stage.groups, is_static)) return std::nullopt;
  Takers takers;
  const absl::Status planned = Catch([&] {
    ShapeEnv sizes = graph_->sizes();
    const ShapeEnv::Scope scope(&sizes);
    OperandTypes types;
    for (const Node* input : graph_->placeholders()) types.push_back(input->type());
    MakePlan(stage, Bindings(*graph_, types), kernels::Threads(ThreadsOrDefault(context_.threads)),
             weights, &takers);
  });
  return planned.ok() ? std::optional(std::move(takers)) : std::nullopt;
}

std::string CompiledGraph::ListKernels(const std::string& indent) const {
  std::string text;
  WeightCache weights(/*dry=*/true);
  for (const Stage& stage : stages_) {
    if (stage.call != nullptr) {
      absl::StrAppend(&text, indent, "call: ", stage.call->name(), "\n");
      for (const CompiledGraph* body : SubgraphsOf(stage)) text += body->ListKernels(indent + "  ");
      continue;
    }
    const std::optional<Takers> takers = TakersOf(stage, weights);
    for (const Group& group : stage.groups) {
      if (group.kind == Group::Kind::kView) continue;
      const std::string providers = takers ? TakenBy(group, *takers) : OfferedTo(group, claims_);
      absl::StrAppend(&text, indent, runtime::ToString(group), "  [",
                      providers.empty() ? "no kernel" : providers, "]\n");
    }
  }
  return text;
}

std::string CompiledGraph::ToString() const { return graph_->ToString() + ListKernels(""); }

}  // namespace isotrace::runtime
