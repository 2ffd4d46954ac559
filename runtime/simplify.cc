// Rewrites that clear the way for fusion. Each rule gives a node's replacement, or null.
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"
#include "isotrace/runtime/fusable.h"
#include "isotrace/runtime/passes.h"

namespace isotrace::runtime {
namespace {

bool IsNumber(const Node& node, double value) {
  const Type& type = node.type();
  return type.is_number() && type.number().is_constant() && type.number().ToDouble() == value;
}

// The order that exchanges the last two dimensions.
Dims Transposition(int64_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 1], order[rank - 2]);
  return order;
}

Dims OrderOf(const Node& permute) {
  Dims order = permute.attrs()[0].dims();
  for (int64_t& dim : order) dim = WrapDim(dim, permute.type().rank());
  return order;
}

class Simplifier {
 public:
  explicit Simplifier(Graph& graph) : graph_(graph) {}

  bool Run() {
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

 private:
  Node* Rewrite(const Node& node) {
    static constexpr std::array kRules = {
        &Simplifier::DropIdentity,        &Simplifier::MergeViews,
        &Simplifier::TransposeProduct,    &Simplifier::KeepRowDim,
        &Simplifier::SumInProduct,        &Simplifier::InlineFull,
        &Simplifier::DelayExpansion,      &Simplifier::DelayReshaping,
        &Simplifier::MaskBeforeUnpooling, &Simplifier::SumBeforeUnpooling,
    };
    for (const auto rule : kRules) {
      if (Node* replacement = (this->*rule)(node)) return replacement;
    }
    return nullptr;
  }

  // Adds a call, and simplifies it too. Its operands are simple already, so this stays shallow.
  Node* Call(const Op& op, Nodes inputs, Attrs attrs = {}) {
    Node* call = graph_.AddCall(op, std::move(inputs), std::move(attrs));
    Node* replacement = Rewrite(*call);
    if (replacement == nullptr) return call;
    graph_.Erase(call);
    return replacement;
  }

  Node* Reshape(Node* x, const Shape& shape) { return Call(prim::reshape, {x}, {shape}); }
  Node* Transpose(Node* x) { return Call(prim::permute, {x}, {Transposition(x->type().rank())}); }

  // Rules count users, so what a replacement leaves unused has to go at once.
  void EraseUnused(Node* first, const Node* kept) {
    for (std::vector<Node*> pending = {first}; !pending.empty();) {
      Node* node = pending.back();
      pending.pop_back();
      if (node == kept || node->erased() || !node->is_call() || !node->users().empty() ||
          !node->type().is_tensor() || node->op().traits().has_effect) {
        continue;
      }
      pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
      graph_.Erase(node);
    }
  }

  bool HasTypeOf(const Node& a, const Node& b) const {
    return EqualTypes(a.type(), b.type(), graph_.sizes());
  }

  // Equal sizes may be written so differently that the guards cannot show it. A result has to stay
  // written as it is, because the graph that holds this one does not know its guards.
  bool CanReplace(const Node& node, const Node& replacement) const {
    const bool is_result = std::ranges::count(node.users(), graph_.output()) > 0;
    return is_result ? replacement.type().Is(node.type()) : HasTypeOf(replacement, node);
  }

  bool EqualShapes(const Shape& a, const Shape& b) const {
    return EqualTypes(Type(DType::kBool, a), Type(DType::kBool, b), graph_.sizes());
  }

  Node* DropIdentity(const Node& node) {
    if (node.Calls(prim::mul) && IsNumber(*node.input(0), 1) && HasTypeOf(*node.input(1), node)) {
      return node.input(1);
    }
    const bool keeps_values =
        node.Calls(prim::detach) || node.Calls(prim::to) || node.Calls(prim::reshape) ||
        node.Calls(prim::expand) || node.Calls(prim::slice) ||
        (node.Calls(prim::permute) && std::ranges::is_sorted(OrderOf(node))) ||
        ((node.Calls(prim::mul) || node.Calls(prim::div)) && IsNumber(*node.input(1), 1));
    return keeps_values && HasTypeOf(*node.input(0), node) ? node.input(0) : nullptr;
  }

  Node* MergeViews(const Node& node) {
    if (!IsView(node)) return nullptr;
    const Node& source = *node.input(0);
    if (source.Calls(prim::full)) {
      return Call(prim::full, {}, {node.type().shape(), source.attrs()[1], source.attrs()[2]});
    }
    if (!source.Calls(node.op()) || node.Calls(prim::slice)) return nullptr;
    if (!node.Calls(prim::permute)) return Call(node.op(), source.inputs(), {node.type().shape()});
    const Dims inner = OrderOf(source);
    Dims order = OrderOf(node);
    for (int64_t& dim : order) dim = inner[dim];
    return Call(prim::permute, source.inputs(), {order});
  }

  // (a b)' = b' a', since a matmul reads transposed operands at no cost.
  Node* TransposeProduct(const Node& node) {
    if (!node.Calls(prim::permute)) return nullptr;
    const Node& product = *node.input(0);
    if (!product.Calls(prim::matmul) || product.users().size() != 1 ||
        OrderOf(node) != Transposition(node.type().rank())) {
      return nullptr;
    }
    return graph_.AddCall(prim::matmul, {View(product.input(1)), View(product.input(0))});
  }

  // Transposes without looking through another product, which could go on down a chain.
  Node* View(Node* x) {
    if (!x->Calls(prim::matmul)) return Transpose(x);
    return graph_.AddCall(prim::permute, {x}, {Transposition(x->type().rank())});
  }

  // Only a reduction that keeps its dimension can stay inside a loop over rows.
  Node* KeepRowDim(const Node& node) {
    const bool reduces = node.Calls(prim::sum) || node.Calls(prim::amax) || node.Calls(prim::amin);
    if (!reduces || node.attrs()[1].boolean()) return nullptr;
    const int64_t rank = node.input(0)->type().rank();
    if (ReducedDims(node.attrs()[0].dims(), rank) != Dims{rank - 1}) return nullptr;
    return Reshape(Call(node.op(), node.inputs(), {Dims{rank - 1}, true}), node.type().shape());
  }

  // A sum over a batch of products is one product whose inner dimension takes in the batch. That is
  // how the gradient of shared weights arises.
  Node* SumInProduct(const Node& node) {
    if (!node.Calls(prim::sum) || !IsFloating(node.type().dtype())) return nullptr;
    const Node& product = *node.input(0);
    if (!product.Calls(prim::matmul) || product.users().size() != 1) return nullptr;
    const Shape& a = product.input(0)->type().shape();
    const Shape& b = product.input(1)->type().shape();
    const Shape batch(a.begin(), a.end() - 2);
    Dims batch_dims(batch.size());
    std::iota(batch_dims.begin(), batch_dims.end(), 0);
    if (batch.empty() || !EqualShapes(batch, {b.begin(), b.end() - 2}) ||
        ReducedDims(node.attrs()[0].dims(), product.type().rank()) != batch_dims) {
      return nullptr;
    }
    const SymInt inner = NumElements(batch) * a.back();
    Node* left = View(Reshape(View(product.input(0)), {inner, a[a.size() - 2]}));
    Node* right = Reshape(product.input(1), {inner, b.back()});
    return Reshape(Call(prim::matmul, {left, right}), node.type().shape());
  }

  // The same call on operands with fewer elements, stretched to the shape that it had. Among f32
  // and bool, an operand's rank has no effect on promotion.
  Node* Narrowed(const Node& node, Nodes inputs) {
    return Call(prim::expand, {Call(node.op(), std::move(inputs), node.attrs())},
                {node.type().shape()});
  }

  Node* InlineFull(const Node& node) {
    if (!PointwiseOpcode(node)) return nullptr;
    const auto is_f32 = [](const Node* input) { return input->type().dtype() == DType::kFloat32; };
    // One tensor has to stay, to give the result its dtype.
    if (std::ranges::count_if(node.inputs(), is_f32) < 2) return nullptr;
    Nodes inputs = node.inputs();
    for (Node*& input : inputs) {
      if (!input->Calls(prim::full) || !is_f32(input)) continue;
      const Scalar& fill = input->attrs()[1].scalar();
      input =
          graph_.Literal(fill.is_constant() ? Scalar(static_cast<float>(fill.ToDouble())) : fill);
      return Narrowed(node, std::move(inputs));
    }
    return nullptr;
  }

  // Pointwise calls broadcast by themselves, and a view between two of them would part their loops.
  Node* DelayExpansion(const Node& node) {
    if (!PointwiseOpcode(node)) return nullptr;
    Nodes inputs = node.inputs();
    for (Node*& input : inputs) {
      if (input->Calls(prim::expand) && input->input(0)->type().is_tensor())
        input = input->input(0);
    }
    return inputs == node.inputs() ? nullptr : Narrowed(node, std::move(inputs));
  }

  // f(reshape(x)) = reshape(f(x)), which lets f join the loop that makes x.
  Node* DelayReshaping(const Node& node) {
    if (!PointwiseOpcode(node)) return nullptr;
    Nodes inputs = node.inputs();
    const Node* first = nullptr;
    for (Node*& input : inputs) {
      if (input->type().is_number()) continue;
      if (!input->Calls(prim::reshape) ||
          !EqualShapes(input->type().shape(), node.type().shape())) {
        return nullptr;
      }
      input = input->input(0);
      if (first == nullptr) first = input;
      if (!input->type().is_tensor() ||
          !EqualShapes(input->type().shape(), first->type().shape())) {
        return nullptr;
      }
    }
    if (first == nullptr || !(PointwiseOpcode(*first) || RowOpcode(*first))) return nullptr;
    return Reshape(graph_.AddCall(node.op(), std::move(inputs), node.attrs()), node.type().shape());
  }

  // The gradient of max_pool(x) is 0 except where x has the pooled value, so a mask that compares x
  // with a number, as relu's derivative does, can be applied to the smaller pooled gradient.
  Node* MaskBeforeUnpooling(const Node& node) {
    if (!node.Calls(prim::where) || !IsNumber(*node.input(1), 0)) return nullptr;
    const Node& mask = *node.input(0);
    const Node& spread = *node.input(2);
    if (!spread.Calls(prim::max_pool_backward) || spread.users().size() != 1 || !mask.is_call() ||
        mask.op().traits().pointwise != Promotion::kCompare || mask.input(0) != spread.input(1) ||
        !mask.input(1)->type().is_number()) {
      return nullptr;
    }
    Node* pooled = Call(prim::max_pool, {spread.input(1)}, spread.attrs());
    Node* condition = Call(mask.op(), {pooled, mask.input(1)});
    Node* masked = Call(prim::where, {condition, node.input(1), spread.input(0)});
    return Call(prim::max_pool_backward, {masked, spread.input(1)}, spread.attrs());
  }

  // It also moves each element within its image, and so keeps the images' sums.
  Node* SumBeforeUnpooling(const Node& node) {
    if (!node.Calls(prim::sum) || !node.input(0)->Calls(prim::max_pool_backward)) return nullptr;
    const int64_t rank = node.input(0)->type().rank();
    const auto is_spatial = [](int64_t dim) { return dim >= 2; };
    if (std::ranges::count_if(ReducedDims(node.attrs()[0].dims(), rank), is_spatial) != rank - 2) {
      return nullptr;
    }
    return graph_.AddCall(prim::sum, {node.input(0)->input(0)}, node.attrs());
  }

  Graph& graph_;
};

}  // namespace

bool Simplify(Graph& graph) { return Simplifier(graph).Run(); }

}  // namespace isotrace::runtime
