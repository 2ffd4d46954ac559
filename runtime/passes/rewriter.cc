#include "isotrace/runtime/passes/rewriter.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::runtime {

bool Rewriter::Run() {
  bool changed = false;
  for (Node& node : graph_) {
    if (!node.is_call() || !node.type().is_tensor()) continue;
    const Graph::InsertBefore here(graph_, &node);
    Node* replacement = Rewrite(node);
    if (replacement == nullptr) continue;
    if (!CanReplace(node, *replacement)) {
      EraseUnused(replacement, &node);
      continue;
    }
    graph_.ReplaceAllUses(&node, replacement);
    EraseUnused(&node, replacement);
    changed = true;
  }
  return changed;
}

Node* Rewriter::Rewrite(Node& node) {
  for (const Rule rule : rules_) {
    if (Node* replacement = rule(*this, node)) return replacement;
  }
  return nullptr;
}

Node* Rewriter::Call(const Op& op, Nodes inputs, Attrs attrs) {
  Node* call = graph_.AddCall(op, std::move(inputs), std::move(attrs));
  Node* replacement = Rewrite(*call);
  if (replacement == nullptr) return call;
  graph_.Erase(call);
  return replacement;
}

Node* Rewriter::TryCall(const Op& op, Nodes inputs, Attrs attrs) {
  if (std::ranges::count(inputs, nullptr) > 0) return nullptr;
  if (!strict_) strict_.emplace(graph_.sizes()).set_policy(ShapeEnv::Policy::kRefuse);
  OperandTypes operands;
  for (const Node* input : inputs) operands.push_back(input->type());
  absl::StatusOr<Types> types = Catch([&] {
    const ShapeEnv::Scope scope(&*strict_);
    return op.Infer(operands, attrs);
  });
  if (!types.ok()) return nullptr;
  return graph_.AddTypedCall(op, std::move(inputs), std::move(attrs), *std::move(types));
}

Node* Rewriter::Reshape(Node* x, const Shape& shape) { return Call(prim::reshape, {x}, {shape}); }

Node* Rewriter::Transpose(Node* x) {
  return Call(prim::permute, {x}, {Transposition(x->type().rank())});
}

// Rules count users, so what a replacement leaves unused has to go at once.
void Rewriter::EraseUnused(Node* first, const Node* kept) {
  for (std::vector<Node*> pending = {first}; !pending.empty();) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == kept || node->erased() || !node->is_call() || !node->users().empty() ||
        !node->type().is_tensor() || node->has_effect()) {
      continue;
    }
    pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
    graph_.Erase(node);
  }
}

bool Rewriter::HasTypeOf(const Node& a, const Node& b) const {
  return EqualTypes(a.type(), b.type(), graph_.sizes());
}

// Equal sizes may be written so differently that the guards cannot show it. A result has to stay
// written as it is, because the graph that holds this one does not know its guards.
bool Rewriter::CanReplace(const Node& node, const Node& replacement) const {
  const bool is_result = std::ranges::count(node.users(), graph_.output()) > 0;
  return is_result ? replacement.type().Is(node.type()) : HasTypeOf(replacement, node);
}

bool Rewriter::EqualShapes(const Shape& a, const Shape& b) const {
  return EqualTypes(Type(DType::kBool, a), Type(DType::kBool, b), graph_.sizes());
}

Dims Transposition(int64_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);
  return order;
}

Scaled PeelFactors(Node* node) {
  // Enough for any formula, and few enough that a long chain is not walked from each of its links.
  constexpr int kMaxFactors = 4;
  Scaled scaled{node};
  for (int i = 0; i < kMaxFactors; ++i) {
    const Node& call = *scaled.value;
    const bool divides = call.Calls(prim::div);
    if (!divides && !call.Calls(prim::mul)) break;
    const size_t which = !divides && NumberOf(*call.input(0)) ? 0 : 1;
    const std::optional<double> number = NumberOf(*call.input(which));
    Node* other = call.input(1 - which);
    if (!number || !other->type().is_tensor() || other->type().dtype() != call.type().dtype())
      break;
    scaled = {other, divides ? scaled.factor / *number : scaled.factor * *number};
  }
  return scaled;
}

}  // namespace isotrace::runtime
