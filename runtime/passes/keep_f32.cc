// Keeps values in f32 between the calls of a program that computes in 16-bit floats.
#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/rewriter.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::runtime {
namespace {

const CompositeOp kRounding(absl::StrCat(kAskedRounding, "(Tensor self, DType dtype)"),
                            [](const Tensor& x, DType dtype) { return to(x, dtype); });

bool HasHalves(const Node* node) {
  return node->type().is_tensor() && IsHalf(node->type().dtype());
}
bool HasIntegers(const Node* node) {
  const Type& type = node->type();
  return type.is_tensor() && type.rank() > 0 && IsInteger(type.dtype());
}
bool Narrows(const Node& node) {
  return node.Calls(prim::to) && HasHalves(&node) && IsF32(node.input(0)->type());
}
bool IsSoftmax(const Node& node) {
  return CallsComposite(node, "softmax") || CallsComposite(node, "safe_softmax");
}

// What jumps must see the rounded value, as comparisons do.
bool IsArithmetic(const Node& call) {
  if (call.op().traits().continuity == Continuity::kJumps || call.Calls(prim::to)) return false;
  return call.op().is_pointwise() || IsReduction(call) || IsSoftmax(call);
}

bool OnlyMoves(const Node& call) {
  return IsView(call) || IsGather(call) || call.Calls(prim::flip) || IsPlainCat(call);
}

class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph), rewriter_(graph, {}) {}

  bool Visit(Node& call) {
    const Graph::InsertBefore here(graph_, &call);
    if (Narrows(call)) {
      unrounded_[&call] = call.input(0);
    } else if (call.Calls(prim::to) && IsF32(call.type()) && HasHalves(call.input(0))) {
      Node* wide = WithoutConverting(call.input(0));
      return wide != nullptr && Replace(call, wide);
    } else if (HasHalves(&call) && OnlyMoves(call)) {
      return FollowMove(call);
    } else if (HasHalves(&call) && IsArithmetic(call)) {
      return WidenArithmetic(call);
    }
    return false;
  }

 private:
  bool IsUnrounded(const Node* value) const { return unrounded_.contains(value); }

  bool Replace(Node& call, Node* replacement) {
    if (!replacement->type().Is(call.type())) return false;
    graph_.ReplaceAllUses(&call, replacement);
    return true;
  }

  // The value in f32, if there is a cheaper way than to convert all of it. Otherwise null.
  Node* WithoutConverting(Node* value) {
    if (const auto found = unrounded_.find(value); found != unrounded_.end()) return found->second;
    if (value->Calls(prim::full) && value->attr("fill_value").scalar().is_constant()) {
      const Tensor fill = full({}, value->attr("fill_value").scalar(), value->type().dtype());
      return graph_.AddCall(prim::full, {},
                            {value->type().shape(), Scalar(to(fill, DType::kFloat32).item<float>()),
                             DType::kFloat32});
    }
    // Grouped heads repeat their keys so.
    const bool repeats = value->Calls(prim::expand) ||
                         (value->Calls(prim::reshape) && value->input(0)->Calls(prim::expand));
    return repeats && HasHalves(value->input(0)) ? InF32(*value) : nullptr;
  }

  // The call on widened operands, or null.
  Node* InF32(const Node& call) {
    Nodes inputs = call.inputs();
    for (Node*& input : inputs) {
      // Promotion rounds integers, such as positions, and a model may have learnt from that.
      if (call.op().is_pointwise() && HasIntegers(input))
        input = graph_.AddCall(prim::to, {input}, {call.type().dtype()});
      if (!HasHalves(input)) continue;
      // A chain of expansions is followed one step.
      Node* wide =
          call.Calls(prim::expand) && !IsUnrounded(input) ? nullptr : WithoutConverting(input);
      input = wide != nullptr ? wide : graph_.AddCall(prim::to, {input}, {DType::kFloat32});
    }
    Node* wide = rewriter_.TryCall(call.op(), std::move(inputs), call.attrs());
    return wide != nullptr && IsF32(wide->type()) ? wide : nullptr;
  }

  // The call stays for those who want its 16 bits, such as a cache that it is stored in.
  bool FollowMove(Node& call) {
    const auto is_free = [&](const Node* input) {
      return !HasHalves(input) || IsUnrounded(input) || input->Calls(prim::full) ||
             input->type().numel().Is(0);
    };
    if (!std::ranges::all_of(call.inputs(), is_free)) return false;
    if (Node* wide = InF32(call)) unrounded_[&call] = wide;
    return true;
  }

  bool WidenArithmetic(Node& call) {
    const auto is_output = [](const Node* user) { return user->kind() == Node::Kind::kOutput; };
    const auto is_unrounded = [&](const Node* input) { return IsUnrounded(input); };
    if (std::ranges::all_of(call.users(), is_output) &&
        std::ranges::none_of(call.inputs(), is_unrounded))
      return false;
    if (Node* wide = InF32(call)) {
      Node* narrow = graph_.AddCall(prim::to, {wide}, {call.type().dtype()});
      if (Replace(call, narrow)) unrounded_[narrow] = wide;
    }
    return true;
  }

  Graph& graph_;
  Rewriter rewriter_;
  absl::flat_hash_map<const Node*, Node*> unrounded_;  // What a 16-bit value was rounded from.
};

// Weights, and the weights of attention, are converted only to match a product's other operand.
bool OnlyMatchesDtypes(const Node& conversion) {
  const Node& source = *conversion.input(0);
  const auto converts = [](const Node* user) { return user->Calls(prim::to); };
  return (IsSoftmax(source) || CallsComposite(source, "iso::dequantize")) &&
         std::ranges::none_of(conversion.users(), converts);
}

}  // namespace

bool MarkRoundings(Graph& graph, const Keeps& is_taken) {
  bool changed = false;
  for (Node& node : graph) {
    if (!Narrows(node) || OnlyMatchesDtypes(node) || is_taken(node)) continue;
    const Graph::InsertBefore here(graph, &node);
    graph.ReplaceAllUses(&node,
                         graph.AddTypedCall(kRounding, node.inputs(), node.attrs(), {node.type()}));
    graph.Erase(&node);
    changed = true;
  }
  return changed;
}

bool MultipliesOnlyBf16(const Graph& graph) {
  const auto widens = [](const Node* x) {
    if (x->is_call() && IsView(*x)) x = x->input(0);
    return x->Calls(prim::to) && x->input(0)->type().dtype() == DType::kBFloat16;
  };
  bool multiplies = false;
  for (const Node& node : graph) {
    if (node.is_call() && std::ranges::any_of(node.attrs(), &Attr::is_graph)) return false;
    if (!IsProduct(node)) continue;
    const Type& weights = node.input(1)->type();
    if (node.Calls(prim::matmul) &&
        !SuitsQuantizing(weights.size(-2).range().max, weights.size(-1).range().max))
      continue;
    if (!std::ranges::all_of(node.inputs(), widens)) return false;
    multiplies = true;
  }
  return multiplies;
}

bool KeepF32(Graph& graph, const Keeps& is_taken) {
  Widener widener(graph);
  bool changed = false;
  for (Node& node : graph) {
    if (!node.is_call() || node.is_tuple() || node.inputs().empty()) continue;
    if ((HasHalves(&node) || HasHalves(node.input(0))) && !is_taken(node))
      changed |= widener.Visit(node);
  }
  return changed;
}

}  // namespace isotrace::runtime
