#include "isotrace/tracer/rewrite.h"

#include <algorithm>
#include <ranges>

#include "isotrace/ir/inline.h"
#include "isotrace/tracer/backend.h"

namespace isotrace {
namespace {

// The order of a graph's nodes, kept up while replacements go in.
class Positions {
 public:
  explicit Positions(const Graph& graph) : positions_(graph.id_limit()) {
    size_t next = 0;
    for (const Node& node : graph) positions_[node.id()] = node.is_input() ? 0 : next += 2;
  }

  // The nodes added since the last call are just ahead of `node`.
  void AddBefore(const Graph& graph, const Node* node) {
    positions_.resize(graph.id_limit(), (*this)(node)-1);
  }
  size_t operator()(const Node* node) const {
    return node->is_input() || node->is_literal() ? 0 : positions_[node->id()];
  }

 private:
  std::vector<size_t> positions_;
};

// The node to put the replacement before: the last result, or an earlier outside user of another
// result. Null if some input comes later than that.
Node* InsertionPoint(const Match& match, const Positions& positions) {
  Node* point = std::ranges::max(match.outputs, {}, std::cref(positions));
  for (const Node* output : match.outputs) {
    for (Node* user : output->users()) {
      if (!std::ranges::count(match.calls, user) && positions(user) < positions(point))
        point = user;
    }
  }
  const auto is_ready = [&](const Node* input) { return positions(input) < positions(point); };
  return std::ranges::all_of(match.inputs, is_ready) ? point : nullptr;
}

}  // namespace

Program Rewrite::TracePattern(const FlatTree& examples, const Function& pattern) {
  const Isolation no_modes(Isolation::Keep::kNothing);
  Program program = internal::TraceFlat({.mode = TraceMode::kSymbolic}, examples, pattern);
  CheckPattern(program.graph());
  return program;
}

Rewrite Rewrite::Where(std::function<bool(const Match&)> filter) const {
  Rewrite narrowed = *this;
  narrowed.filter_ = [first = filter_, second = std::move(filter)](const Match& match) {
    return (!first || first(match)) && second(match);
  };
  return narrowed;
}

void Rewrite::Replace(Graph& graph, const Match& match, Node* position) const {
  const Isolation no_modes(Isolation::Keep::kNothing);
  const ShapeEnv::Scope sizes(&graph.sizes());
  FlatTree arguments{.spec = pattern_.argument_structure()};
  for (const Node* input : match.inputs) arguments.leaves.push_back(FakeOf(input->type()));
  const Program replacement =
      internal::TraceFlat({.mode = TraceMode::kFake}, arguments, replacement_);

  const Graph::InsertBefore insert(graph, position);
  const Nodes results =
      Inline(graph, replacement.graph(), match.inputs, match.outputs[0]->origin());
  if (results.size() != match.outputs.size()) {
    Fail("the pattern has ", match.outputs.size(), " results, and its replacement ",
         results.size());
  }
  for (size_t i = 0; i < results.size(); ++i) graph.ReplaceAllUses(match.outputs[i], results[i]);
  for (Node* call : std::views::reverse(match.calls)) graph.Erase(call);
}

int Rewrite::ReplaceAll(Graph& graph) const {
  Positions positions(graph);
  const auto is_new = [limit = graph.id_limit()](const Node* node) { return node->id() >= limit; };
  int count = 0;
  for (Node& node : graph) {
    const std::optional<Match> match = MatchAt(pattern_.graph(), graph, node);
    if (!match || std::ranges::any_of(match->calls, is_new) || (filter_ && !filter_(*match)))
      continue;
    Node* position = InsertionPoint(*match, positions);
    if (position == nullptr) continue;
    Replace(graph, *match, position);
    positions.AddBefore(graph, position);
    ++count;
  }
  return count;
}

}  // namespace isotrace
