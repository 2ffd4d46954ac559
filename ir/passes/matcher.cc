#include "isotrace/ir/matcher.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"

namespace isotrace {
namespace {

// Backtracks by copying its state, which is as small as the pattern.
class Search {
 public:
  Search(const Graph& pattern, const Graph& graph)
      : pattern_(&pattern), graph_(&graph), found_(pattern.id_limit()) {}

  std::optional<Match> From(const Node* wanted, Node* node) const {
    Search search = *this;
    search.goals_.emplace_back(wanted, node);
    return search.Solve();
  }

 private:
  std::optional<Match> Solve() {
    while (!goals_.empty()) {
      const auto [wanted, node] = goals_.back();
      goals_.pop_back();
      if (wanted->is_literal() || wanted->Calls(prim::sym_size)) {
        numbers_.emplace_back(wanted, node);
        continue;
      }
      Node*& found = found_[wanted->id()];
      if (found != nullptr) {
        if (found != node) return std::nullopt;
        continue;
      }
      if (wanted->is_call()
              ? !node->Calls(wanted->op()) || node->inputs().size() != wanted->inputs().size()
              : node->type().is_none()) {
        return std::nullopt;
      }
      found = node;
      if (wanted->is_call() && wanted->op().traits().commutative) {
        Search swapped = *this;
        swapped.goals_.emplace_back(wanted->input(0), node->input(1));
        swapped.goals_.emplace_back(wanted->input(1), node->input(0));
        AddOperands(wanted, node);
        std::optional<Match> match = Solve();
        return match ? match : swapped.Solve();
      }
      AddOperands(wanted, node);
    }
    return FindOtherResults();
  }

  void AddOperands(const Node* wanted, Node* node) {
    for (size_t i = 0; i < wanted->inputs().size(); ++i)
      goals_.emplace_back(wanted->input(i), node->input(i));
  }

  // The calls not reached from the first result are among the users of what has been found.
  std::optional<Match> FindOtherResults() const {
    for (const Node& wanted : *pattern_) {
      if (!wanted.is_call() || wanted.Calls(prim::sym_size) || found_[wanted.id()] != nullptr)
        continue;
      for (const Node* input : wanted.inputs()) {
        if (found_[input->id()] == nullptr) continue;
        for (Node* user : found_[input->id()]->users()) {
          if (std::optional<Match> match = From(&wanted, user)) return match;
        }
        return std::nullopt;
      }
    }
    return Finish();
  }

  // A size in the pattern means that size of the value which its placeholder matched.
  SymInt SizeFor(const Symbol& symbol) const {
    const Node& binder = *pattern_->Binder(symbol);
    const Type& type = found_[binder.id()]->type();
    if (binder.type().is_number() && type.is_number()) return type.number().integer();
    for (int64_t dim = 0; dim < type.rank() && type.rank() == binder.type().rank(); ++dim) {
      if (binder.type().size(dim).Is(symbol)) return type.size(dim);
    }
    return symbol;
  }

  std::optional<Match> Finish() const {
    Match match;
    for (const Node& wanted : *pattern_) {
      if (wanted.Calls(prim::sym_size) || &wanted == pattern_->output()) continue;
      if (found_[wanted.id()] == nullptr) return std::nullopt;
      (wanted.is_input() ? match.inputs : match.calls).push_back(found_[wanted.id()]);
    }
    for (const Node* result : pattern_->output()->inputs())
      match.outputs.push_back(found_[result->id()]);
    return HasEqualConstants() && IsSelfContained(match) ? std::optional(std::move(match))
                                                         : std::nullopt;
  }

  bool HasEqualConstants() const {
    const ShapeEnv& sizes = graph_->sizes();
    const auto size_for = [&](const Symbol& symbol) { return sizes.Simplify(SizeFor(symbol)); };
    const auto simplify = [&](const Symbol& symbol) { return sizes.Simplify(symbol); };
    for (const auto& [wanted, node] : numbers_) {
      if (!wanted->type().Substitute(size_for).Is(node->type().Substitute(simplify))) return false;
    }
    for (const Node& wanted : *pattern_) {
      const Node* node = wanted.is_call() ? found_[wanted.id()] : nullptr;
      if (node != nullptr &&
          !SameAttrs(Substitute(wanted.attrs(), size_for), Substitute(node->attrs(), simplify)))
        return false;
    }
    return true;
  }

  static bool IsSelfContained(const Match& match) {
    const absl::flat_hash_set<const Node*> inside(match.calls.begin(), match.calls.end());
    const auto is_inside = [&](const Node* node) { return inside.contains(node); };
    return inside.size() == match.calls.size() && std::ranges::none_of(match.inputs, is_inside) &&
           std::ranges::all_of(match.calls, [&](const Node* call) {
             return std::ranges::count(match.outputs, call) ||
                    std::ranges::all_of(call->users(), is_inside);
           });
  }

  const Graph* pattern_;
  const Graph* graph_;
  std::vector<Node*> found_;  // By the id of the pattern's node.
  std::vector<std::pair<const Node*, Node*>> goals_, numbers_;
};

}  // namespace

void CheckPattern(const Graph& pattern) {
  if (!pattern.captures().empty())
    Fail("a pattern cannot close over a tensor; make it a parameter");
  if (pattern.output() == nullptr || pattern.output()->inputs().empty())
    Fail("a pattern must return something");
  for (const Node* result : pattern.output()->inputs()) {
    if (!result->is_call() || !result->type().is_tensor())
      Fail("each result of a pattern must come from an op");
  }
  const auto is_work = [](const Node* user) { return !user->Calls(prim::sym_size); };
  for (const Node& node : pattern) {
    if (node.is_call() && node.op().traits().binds_symbol)
      Fail("a pattern cannot read a size from data");
    if (node.is_call() && node.op().HasOrderedEffect(node.attrs()))
      Fail("a pattern cannot have an ordered effect, which its replacement could move");
    if (&node != pattern.output() && std::ranges::none_of(node.users(), is_work)) {
      Fail("the results of the pattern do not use ", node.name());
    }
  }
}

std::optional<Match> MatchAt(const Graph& pattern, const Graph& graph, Node& anchor) {
  const Node* first = pattern.output()->input(0);
  return anchor.Calls(first->op()) ? Search(pattern, graph).From(first, &anchor) : std::nullopt;
}

}  // namespace isotrace
