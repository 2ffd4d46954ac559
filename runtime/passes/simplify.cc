// Rewrites that clear the way for fusion.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/runtime/passes/rewriter.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::runtime {
namespace {

Node* DropIdentity(Rewriter& r, Node& node) {
  if (node.Calls(prim::mul) && IsNumber(*node.input(0), 1) && r.HasTypeOf(*node.input(1), node)) {
    return node.input(1);
  }
  if (node.Calls(prim::where) && node.input(1) == node.input(2) &&
      r.HasTypeOf(*node.input(1), node)) {
    return node.input(1);
  }
  const bool keeps_values =
      (node.Calls(prim::cat) && node.inputs().size() == 1) || node.Calls(prim::detach) ||
      node.Calls(prim::to) || node.Calls(prim::reshape) || node.Calls(prim::expand) ||
      node.Calls(prim::slice) ||
      (node.Calls(prim::permute) && std::ranges::is_sorted(OrderOf(node))) ||
      ((node.Calls(prim::mul) || node.Calls(prim::div)) && IsNumber(*node.input(1), 1));
  return keeps_values && r.HasTypeOf(*node.input(0), node) ? node.input(0) : nullptr;
}

// These two undo the joining of a complex result from its parts, where the next op parts it again.
Node* DropBitcasts(Rewriter& r, Node& node) {
  if (!node.Calls(prim::bitcast) || !node.input(0)->Calls(prim::bitcast)) return nullptr;
  Node* source = node.input(0)->input(0);
  return r.HasTypeOf(*source, node) ? source : nullptr;
}

Node* TakePartOfCat(Rewriter& r, Node& node) {
  if (!node.Calls(prim::slice) || !IsPlainCat(*node.input(0)) || node.attr("step").integer() != 1)
    return nullptr;
  const Node& cat = *node.input(0);
  const int64_t rank = node.type().rank(), dim = WrapDim(node.attr("dim").integer(), rank);
  const Attr& start = node.attr("start");
  if (cat.inputs().size() != 2 || WrapDim(cat.attr("dim").integer(), rank) != dim ||
      start.is_none()) {
    return nullptr;
  }
  const bool is_second = start.size().Is(cat.input(0)->type().size(dim));
  Node* part = cat.input(is_second ? 1 : 0);
  return (is_second || start.size().Is(0)) && r.HasTypeOf(*part, node) ? part : nullptr;
}

Node* DropEmptyParts(Rewriter& r, Node& node) {
  if (!node.Calls(prim::cat)) return nullptr;
  Nodes parts;
  for (Node* part : node.inputs()) {
    if (!part->type().size(node.attr("dim").integer()).Is(0)) parts.push_back(part);
  }
  return parts.empty() || parts == node.inputs() ? nullptr : r.Call(prim::cat, parts, node.attrs());
}

// Padding and rolling take slices of a cat or a flip, along another dimension, for another cat.
// With the slices taken first, it all becomes one copy.
Node* SliceFirst(Rewriter& r, Node& node) {
  constexpr size_t kFew = 3;
  const auto pads = [](const Node* user) {
    return user->Calls(prim::cat) || user->Calls(prim::flip) || user->Calls(prim::expand);
  };
  if (!node.Calls(prim::slice) || node.users().empty() || !std::ranges::all_of(node.users(), pads))
    return nullptr;
  const Node& source = *node.input(0);
  const bool flips = source.Calls(prim::flip);
  if (!flips && !IsPlainCat(source)) return nullptr;
  const int64_t rank = node.type().rank();
  const Dims own =
      WrapDims(flips ? source.attr("dims").dims() : Dims{source.attr("dim").integer()}, rank);
  const auto crosses = [&](const Node* user) {
    return user->Calls(prim::cat)
               ? flips || WrapDim(user->attr("dim").integer(), rank) != own[0]
               : user->Calls(prim::slice) &&
                     std::ranges::count(own, WrapDim(user->attr("dim").integer(), rank)) == 0;
  };
  if (source.inputs().size() > kFew || source.users().size() > 2 * kFew ||
      !std::ranges::all_of(source.users(), crosses))
    return nullptr;
  Nodes parts;
  for (Node* part : source.inputs()) parts.push_back(r.TryCall(prim::slice, {part}, node.attrs()));
  return r.TryCall(source.op(), parts, source.attrs());
}

// Counts by an index that is expanded are the same along the expansion.
Node* NarrowScatter(Rewriter& r, Node& node) {
  if (!node.Calls(prim::scatter_add) || !node.input(0)->Calls(prim::full) ||
      !node.input(1)->Calls(prim::expand) || !node.input(2)->Calls(prim::full)) {
    return nullptr;
  }
  Node* index = node.input(1)->input(0);
  const int64_t along = WrapDim(node.attr("dim").integer(), node.type().rank());
  if (index->type().rank() != node.type().rank() ||
      !r.EqualSizes(index->type().size(along), node.input(1)->type().size(along)))
    return nullptr;
  Shape table = index->type().shape();
  table[along] = node.type().size(along);
  for (int64_t dim = 0; dim < node.type().rank(); ++dim) {
    if (dim != along && !r.EqualSizes(node.type().size(dim), node.input(1)->type().size(dim)))
      return nullptr;
  }
  const auto filled = [&](const Node& full, const Shape& shape) {
    return r.Call(prim::full, {}, {shape, full.attr("fill_value"), full.attr("dtype")});
  };
  Node* counts = r.TryCall(
      node.op(),
      {filled(*node.input(0), table), index, filled(*node.input(2), index->type().shape())},
      node.attrs());
  return r.TryCall(prim::expand, {counts}, {node.type().shape()});
}

// Whether it moves only dimensions of size 1.
bool KeepsElementOrder(const Node& permute) {
  Dims order = OrderOf(permute);
  const auto is_unit = [&](int64_t dim) { return permute.input(0)->type().size(dim).Is(1); };
  return std::is_sorted(order.begin(), std::ranges::remove_if(order, is_unit).begin());
}

Node* MergeViews(Rewriter& r, Node& node) {
  if (!IsView(node)) return nullptr;
  const Node& source = *node.input(0);
  if (source.Calls(prim::full)) {
    return r.Call(prim::full, {},
                  {node.type().shape(), source.attr("fill_value"), source.attr("dtype")});
  }
  if (node.Calls(prim::reshape) && source.Calls(prim::permute) && KeepsElementOrder(source))
    return r.Reshape(source.input(0), node.type().shape());
  if (!source.Calls(node.op()) || node.Calls(prim::slice)) return nullptr;
  if (!node.Calls(prim::permute)) return r.Call(node.op(), source.inputs(), {node.type().shape()});
  const Dims inner = OrderOf(source);
  Dims order = OrderOf(node);
  for (int64_t& dim : order) dim = inner[dim];
  return r.Call(prim::permute, source.inputs(), {order});
}

// Transposes without looking through another product, which could go on down a chain.
Node* View(Rewriter& r, Node* x) {
  if (!x->Calls(prim::matmul)) return r.Transpose(x);
  return r.graph().AddCall(prim::permute, {x}, {Transposition(x->type().rank())});
}

// (a b)' = b' a', since a matmul reads transposed operands at no cost.
Node* TransposeProduct(Rewriter& r, Node& node) {
  if (!node.Calls(prim::permute)) return nullptr;
  const Node& product = *node.input(0);
  // Weights are packed and quantised only as the second operand.
  if (!product.Calls(prim::matmul) || !HasOneUse(product) || IsConstantView(*product.input(1)) ||
      IsWidenedConstant(*product.input(1)) || OrderOf(node) != Transposition(node.type().rank())) {
    return nullptr;
  }
  return r.graph().AddCall(prim::matmul, {View(r, product.input(1)), View(r, product.input(0))});
}

// A decomposed layer may give each matrix of a batch its own copy of the weights.
Node* ShareMatrix(Rewriter& r, Node& node) {
  if (!node.Calls(prim::matmul) || node.input(1)->type().rank() == 2) return nullptr;
  Node* matrix = node.input(1);
  if (matrix->Calls(prim::reshape) && ChangesOnlyBatch(*matrix)) matrix = matrix->input(0);
  if (ChangesOnlyBatch(*matrix)) matrix = matrix->input(0);
  if (matrix->type().rank() != 2) return nullptr;
  Shape batched = node.input(0)->type().shape();
  batched.back() = node.type().size(-1);
  if (!r.EqualShapes(batched, node.type().shape())) return nullptr;
  return r.graph().AddCall(prim::matmul, {node.input(0), matrix});
}

// Decomposed graphs multiply matrices of rank 2 or 3, and reshape the product. Reshaping the
// operands instead undoes their own reshapes, and leaves the product next to what uses it.
Node* UnflattenProduct(Rewriter& r, Node& node) {
  if (!node.Calls(prim::reshape) || !HasOneUse(*node.input(0))) return nullptr;
  const Node* product = node.input(0);
  Node* bias = nullptr;
  for (size_t i = 0; i < 2 && bias == nullptr && product->Calls(prim::add); ++i) {
    if (product->input(i)->type().rank() > 1 || !r.HasTypeOf(*product->input(1 - i), *product))
      continue;
    bias = product->input(i);
    product = product->input(1 - i);
  }
  const Shape& shape = node.type().shape();
  if (!product->Calls(prim::matmul) || !HasOneUse(*product) ||
      node.type().rank() <= product->type().rank() ||
      !r.EqualSizes(shape.back(), product->type().size(-1))) {
    return nullptr;
  }
  Node* a = product->input(0);
  Node* b = product->input(1);
  Shape left = shape;
  left.back() = a->type().size(-1);
  if (!a->Calls(prim::reshape) || !r.EqualSizes(NumElements(left), a->type().numel()))
    return nullptr;
  if (b->type().rank() > 2) {
    Shape right = shape;
    right[right.size() - 2] = left.back();
    if (!r.EqualSizes(node.type().size(-2), a->type().size(-2)) ||
        !r.EqualSizes(NumElements(right), b->type().numel())) {
      return nullptr;
    }
    b = r.Reshape(b, right);
  }
  Node* result = r.graph().AddCall(prim::matmul, {r.Reshape(a, left), b});
  return bias == nullptr ? result : r.graph().AddCall(prim::add, {result, bias});
}

// Weights of 16 bits are widened as late as can be, so that they are never held in f32.
Node* DelayWidening(Rewriter& r, Node& node) {
  if ((!node.Calls(prim::permute) && !node.Calls(prim::slice) && !node.Calls(prim::index_select)) ||
      !node.input(0)->Calls(prim::to) || !IsWidenedConstant(*node.input(0))) {
    return nullptr;
  }
  Nodes inputs = node.inputs();
  inputs[0] = inputs[0]->input(0);
  return r.graph().AddCall(prim::to, {r.Call(node.op(), inputs, node.attrs())}, {DType::kFloat32});
}

// A `dequantize` in another shape, if its scales serve runs of neighbours that divide the new rows.
Node* ReshapeRuns(Rewriter& r, const Node& dequantize, const Shape& shape) {
  const Shape &values = dequantize.type().shape(), &scales = dequantize.input(1)->type().shape();
  size_t outer = scales.size();
  while (outer > 0 && scales[outer - 1].Is(1)) --outer;
  const SymInt run = NumElements({values.begin() + outer, values.end()});
  if (!r.EqualShapes({values.begin(), values.begin() + outer},
                     {scales.begin(), scales.begin() + outer}) ||
      !run.is_constant() || run.Is(0) || !shape.back().is_constant() ||
      shape.back().value() % run.value() != 0) {
    return nullptr;
  }
  Shape runs = shape;
  runs.back() = shape.back().value() / run.value();
  Nodes inputs = dequantize.inputs();
  for (size_t i = 0; i < inputs.size() && !inputs[i]->type().is_none(); ++i)
    inputs[i] = r.TryCall(prim::reshape, {inputs[i]}, {i == 0 ? shape : runs});
  return r.TryCall(dequantize.op(), std::move(inputs), {-1, 8});
}

// Integers too are widened as late as can be. The scale and the zero point move with them, where
// they differ along the way.
Node* DelayDequantizing(Rewriter& r, Node& node) {
  const bool selects = node.Calls(prim::slice) || node.Calls(prim::index_select);
  if ((!selects && !node.Calls(prim::permute) && !node.Calls(prim::reshape)) ||
      !CallsComposite(*node.input(0), "iso::dequantize") || node.type().rank() == 0) {
    return nullptr;
  }
  const Node& source = *node.input(0);
  const Type& scale = source.input(1)->type();
  const int64_t bits = source.attr("bits").integer();
  int64_t dim = WrapDim(source.attr("dim").integer(), source.type().rank());
  bool moves_factors = scale.rank() > 0;
  if (selects) {
    const int64_t along = WrapDim(node.attr("dim").integer(), source.type().rank());
    moves_factors = moves_factors && !scale.size(along).Is(1);
    if ((along == dim && bits != 8) ||
        (moves_factors && !r.EqualSizes(scale.size(along), source.type().size(along))))
      return nullptr;
  } else if (node.Calls(prim::permute)) {
    const Dims order = OrderOf(node);
    dim = std::ranges::find(order, dim) - order.begin();
  } else {
    if (bits != 8) return nullptr;
    if (moves_factors) return ReshapeRuns(r, source, node.type().shape());
    dim = 0;
  }
  Nodes inputs = source.inputs();
  for (Node*& input : absl::MakeSpan(inputs).first(moves_factors ? 3 : 1)) {
    if (input->type().is_none()) continue;
    Nodes operands = node.inputs();
    operands[0] = input;
    input = r.Call(node.op(), std::move(operands), node.attrs());
  }
  return r.TryCall(source.op(), std::move(inputs), {dim, bits});
}

// where(x < c, c, x) is a maximum, which an epilogue can apply.
Node* ClampFromWhere(Rewriter& r, Node& node) {
  if (!node.Calls(prim::where) || node.type().dtype() != DType::kFloat32) return nullptr;
  const Node& test = *node.input(0);
  Node* x = node.input(2);
  const bool below = test.Calls(prim::lt) || test.Calls(prim::le);
  if ((!below && !test.Calls(prim::gt) && !test.Calls(prim::ge)) || test.input(0) != x ||
      !r.HasTypeOf(*x, node)) {
    return nullptr;
  }
  const std::optional<double> bound = NumberOf(*test.input(1));
  if (!bound || !IsNumber(*node.input(1), *bound)) return nullptr;
  return r.graph().AddCall(below ? prim::maximum : prim::minimum, {x, node.input(1)});
}

// Only a reduction that keeps its dimensions can be used inside its loop.
Node* KeepReducedDims(Rewriter& r, Node& node) {
  if (!IsReduction(node) || node.attr("keepdim").boolean() || node.input(0)->type().rank() == 0)
    return nullptr;
  const Dims dims = ReducedDimsOf(node);
  const auto is_pointwise = [](const Node* user) {
    return user->is_call() && user->op().is_pointwise();
  };
  if (dims != Dims{node.input(0)->type().rank() - 1} &&
      std::ranges::none_of(node.users(), is_pointwise))
    return nullptr;
  return r.Reshape(r.Call(node.op(), node.inputs(), {dims, true}), node.type().shape());
}

// A sum over a batch of products is one product whose inner dimension takes in the batch. That is
// how the gradient of shared weights arises.
Node* SumInProduct(Rewriter& r, Node& node) {
  if (!node.Calls(prim::sum) || !IsFloating(node.type().dtype())) return nullptr;
  const Node& product = *node.input(0);
  if (!product.Calls(prim::matmul) || !HasOneUse(product)) return nullptr;
  const Shape& a = product.input(0)->type().shape();
  const Shape& b = product.input(1)->type().shape();
  const Shape batch(a.begin(), a.end() - 2);
  Dims batch_dims(batch.size());
  std::iota(batch_dims.begin(), batch_dims.end(), 0);
  if (batch.empty() || !r.EqualShapes(batch, {b.begin(), b.end() - 2}) ||
      ReducedDims(node.attr("dim").dims(), product.type().rank()) != batch_dims) {
    return nullptr;
  }
  const SymInt inner = NumElements(batch) * a.back();
  Node* left = View(r, r.Reshape(View(r, product.input(0)), {inner, a[a.size() - 2]}));
  Node* right = r.Reshape(product.input(1), {inner, b.back()});
  return r.Reshape(r.Call(prim::matmul, {left, right}), node.type().shape());
}

// The same call on operands with fewer elements, stretched to the shape that it had. Among f32
// and bool, an operand's rank has no effect on promotion.
Node* Narrowed(Rewriter& r, const Node& node, Nodes inputs) {
  return r.Call(prim::expand, {r.Call(node.op(), std::move(inputs), node.attrs())},
                {node.type().shape()});
}

// The value of a `full`, or of a weight with one element, which is how ONNX holds its numbers.
std::optional<Scalar> FillOf(const Node& node) {
  if (node.Calls(prim::full)) return node.attr("fill_value").scalar();
  const Node& source = BehindFixedViews(node);
  if (source.kind() != Node::Kind::kCapture || !source.type().is_tensor() ||
      !source.type().numel().Is(1) || source.type().dtype() != node.type().dtype())
    return std::nullopt;
  const Tensor& value = CapturedValue(source);
  return value.has_data() ? std::optional(value.ElementAt(0)) : std::nullopt;
}

Node* InlineFull(Rewriter& r, Node& node) {
  if (!IsF32Pointwise(node)) return nullptr;
  const auto is_f32 = [](const Node* input) { return input->type().dtype() == DType::kFloat32; };
  // One tensor has to stay, to give the result its dtype.
  if (std::ranges::count_if(node.inputs(), is_f32) < 2) return nullptr;
  Nodes inputs = node.inputs();
  for (Node*& input : inputs) {
    const std::optional<Scalar> fill = is_f32(input) ? FillOf(*input) : std::nullopt;
    if (!fill) continue;
    // As in ATen, the number 0.5 as an exponent means a square root, which differs on -inf.
    if (node.Calls(prim::pow) && (!fill->is_constant() || std::abs(fill->ToDouble()) == 0.5))
      continue;
    input = r.graph().Literal(fill->is_constant() ? Scalar(static_cast<float>(fill->ToDouble()))
                                                  : *fill);
    return Narrowed(r, node, std::move(inputs));
  }
  return nullptr;
}

// Pointwise calls broadcast by themselves, and a view between two of them would part their loops.
Node* DelayExpansion(Rewriter& r, Node& node) {
  if (!IsF32Pointwise(node) && !node.op().is_pointwise()) return nullptr;
  Nodes inputs = node.inputs();
  // Beyond f32 and bool, an operand of rank 0 promotes differently.
  const int64_t least_rank = IsF32Pointwise(node) ? 0 : 1;
  for (Node*& input : inputs) {
    if (input->Calls(prim::expand) && input->input(0)->type().is_tensor() &&
        input->input(0)->type().rank() >= least_rank)
      input = input->input(0);
  }
  return inputs == node.inputs() ? nullptr : Narrowed(r, node, std::move(inputs));
}

// f(reshape(x)) = reshape(f(x)), which lets f join the loop that makes x.
Node* DelayReshaping(Rewriter& r, Node& node) {
  if (!IsF32Pointwise(node)) return nullptr;
  Nodes inputs = node.inputs();
  const Node* first = nullptr;
  for (Node*& input : inputs) {
    if (input->type().is_number()) continue;
    if (!input->Calls(prim::reshape) ||
        !r.EqualShapes(input->type().shape(), node.type().shape())) {
      return nullptr;
    }
    input = input->input(0);
    if (first == nullptr) first = input;
    if (!input->type().is_tensor() ||
        !r.EqualShapes(input->type().shape(), first->type().shape())) {
      return nullptr;
    }
  }
  if (first == nullptr || !(IsF32Pointwise(*first) || IsReduction(*first))) return nullptr;
  return r.Reshape(r.graph().AddCall(node.op(), std::move(inputs), node.attrs()),
                   node.type().shape());
}

// The gradient of max_pool(x) is 0 except where x has the pooled value, so a mask that compares x
// with a number, as relu's derivative does, can be applied to the smaller pooled gradient.
Node* MaskBeforeUnpooling(Rewriter& r, Node& node) {
  if (!node.Calls(prim::where) || !IsNumber(*node.input(1), 0)) return nullptr;
  const Node& mask = *node.input(0);
  const Node& spread = *node.input(2);
  if (!spread.Calls(prim::max_pool_backward) || !HasOneUse(spread) || !mask.is_call() ||
      mask.op().traits().pointwise != Promotion::kCompare || mask.input(0) != spread.input(1) ||
      !mask.inputs().back()->type().is_number()) {
    return nullptr;
  }
  Node* pooled = r.Call(prim::max_pool, {spread.input(1)}, spread.attrs());
  Node* condition = r.Call(mask.op(), {pooled, mask.input(1)});
  Node* masked = r.Call(prim::where, {condition, node.input(1), spread.input(0)});
  return r.Call(prim::max_pool_backward, {masked, spread.input(1)}, spread.attrs());
}

// It also moves each element within its image, and so keeps the images' sums.
Node* SumBeforeUnpooling(Rewriter& r, Node& node) {
  if (!node.Calls(prim::sum) || !node.input(0)->Calls(prim::max_pool_backward)) return nullptr;
  const int64_t rank = node.input(0)->type().rank();
  const auto is_spatial = [](int64_t dim) { return dim >= 2; };
  if (std::ranges::count_if(ReducedDims(node.attr("dim").dims(), rank), is_spatial) != rank - 2) {
    return nullptr;
  }
  return r.graph().AddCall(prim::sum, {node.input(0)->input(0)}, node.attrs());
}

}  // namespace

bool Simplify(Graph& graph) {
  static constexpr std::array kRules = {
      DropIdentity,   DropEmptyParts,      MergeViews,         TransposeProduct, UnflattenProduct,
      DelayWidening,  ClampFromWhere,      SumInProduct,       InlineFull,       DelayExpansion,
      DelayReshaping, MaskBeforeUnpooling, SumBeforeUnpooling, KeepReducedDims,  SliceFirst,
      NarrowScatter,  DelayDequantizing,   ShareMatrix};
  // The other rules count users, of which a view that is being merged is one too many.
  const bool merged =
      Rewriter(graph, {DropIdentity, DropBitcasts, TakePartOfCat, MergeViews}).Run();
  if (!Rewriter(graph, kRules).Run()) return merged;
  Rewriter(graph, {SliceFirst}).Run();
  return true;
}

}  // namespace isotrace::runtime
