#include "isotrace/runtime/passes/exactness.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <vector>

#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

// What a value's users would make of a small error in it, from least to most.
enum class Use : uint8_t {
  kSmooth,
  kOffsetDivisor,  // As the next, once a positive number has been added.
  kDivisor,        // Or under a root or a logarithm, which are as steep at 0.
  kCompared,       // Or rounded.
};

bool CallsAny(const Node& node, std::initializer_list<const Op*> ops) {
  return node.is_call() && std::ranges::count(ops, &node.op()) > 0;
}

// Whether a few pointwise calls lead from `x` to `node`. `budget` bounds the nodes visited.
bool IsFunctionOf(const Node& node, const Node& x, int& budget) {
  if (&node == &x) return true;
  if (--budget < 0 || !node.is_call() || !node.op().is_pointwise()) return false;
  return std::ranges::any_of(node.inputs(), [&](const Node* input) {
    return IsFloating(input->type().dtype()) && IsFunctionOf(*input, x, budget);
  });
}

// Whether a comparison only chooses between the pieces of an activation, such as leaky_relu or
// softplus, which meet at the bound.
bool JoinsPieces(const Node& comparison) {
  const size_t bound = NumberOf(*comparison.input(0)) ? 0 : 1;
  const std::optional<double> limit = NumberOf(*comparison.input(bound));
  if (!limit) return false;
  const Node* x = comparison.input(1 - bound);
  if (x->Calls(prim::mul) && NumberOf(*x->input(1))) x = x->input(0);
  const auto depends_on_x = [&](const Node* branch) {
    int budget = 24;
    return IsFunctionOf(*branch, *x, budget);
  };
  const auto is_piece = [&](const Node* branch) {
    return NumberOf(*branch) == 0 || depends_on_x(branch);
  };
  bool meets = *limit == 0;
  for (const Node* user : comparison.users()) {
    if (!user->Calls(prim::where) || !is_piece(user->input(1)) || !is_piece(user->input(2)))
      return false;
    meets |= depends_on_x(user->input(1)) && depends_on_x(user->input(2));
  }
  return meets;
}

bool IsSquare(const Node& call) {
  return (call.Calls(prim::mul) && call.input(0) == call.input(1)) ||
         (call.Calls(prim::pow) && NumberOf(*call.input(1)) == 2);
}

// The use that `call` makes of its operands, if `use` is made of its result.
Use UseOfOperands(const Node& call, Use use) {
  const OpTraits& traits = call.op().traits();
  if (IsProduct(call) || IsF32Attention(call)) return Use::kSmooth;
  if (CallsAny(call, {&prim::lt, &prim::le, &prim::gt, &prim::ge}) && JoinsPieces(call))
    return Use::kSmooth;
  if (traits.structural || !IsFloating(call.type().dtype()) ||
      traits.continuity == Continuity::kJumps) {
    return Use::kCompared;
  }
  if (traits.continuity == Continuity::kSteepAtZero ||
      (call.Calls(prim::pow) && NumberOf(*call.input(1)).value_or(0) < 1)) {
    return std::max(use, Use::kDivisor);
  }
  if (use == Use::kCompared) return use;
  // An exponential is far from 0, and so is a norm's variance plus its epsilon.
  if (CallsAny(call, {&prim::exp, &prim::sigmoid}) ||
      (use == Use::kOffsetDivisor && IsSquare(call)))
    return Use::kSmooth;
  const auto is_positive = [](const Node* operand) { return NumberOf(*operand) > 0; };
  const bool offsets = call.Calls(prim::add) && std::ranges::any_of(call.inputs(), is_positive);
  return offsets ? std::min(use, Use::kOffsetDivisor) : use;
}

}  // namespace

absl::flat_hash_set<const Node*> ConvolutionsReadExactly(const Graph& graph, bool is_subgraph) {
  std::vector<const Node*> calls;
  bool convolves = false;
  for (const Node& node : graph) {
    if (node.is_call() && !node.Calls(prim::sym_size) && !node.types().empty())
      calls.push_back(&node);
    convolves |= node.Calls(prim::convolution);
  }
  if (!convolves) return {};
  std::vector<Use> uses(graph.id_limit(), Use::kSmooth);
  const auto note = [&](const Node* value, Use use) {
    if (value->is_call()) uses[value->id()] = std::max(uses[value->id()], use);
  };
  for (const Node* result : graph.output()->inputs())
    note(result, is_subgraph ? Use::kCompared : Use::kSmooth);

  absl::flat_hash_set<const Node*> convolutions;
  for (const Node* call : std::views::reverse(calls)) {
    const Use use = uses[call->id()];
    if (use != Use::kSmooth && call->Calls(prim::convolution)) convolutions.insert(call);
    const Use passed = UseOfOperands(*call, use);
    for (const Node* operand : call->inputs()) note(operand, passed);
    if (call->Calls(prim::div)) note(call->input(1), Use::kDivisor);
  }
  return convolutions;
}

}  // namespace isotrace::runtime
