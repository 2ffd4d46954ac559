// Finds attention that a model spells out, or that PyTorch's decompositions have opened.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/distance_masks.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/runtime/passes/rewriter.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace::runtime {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void CheckMask(const Tensor& mask, const Tensor& scores, double fill) {
  if (!mask.type().is_tensor()) Fail("the mask must be a tensor");
  if (mask.dtype() != DType::kBool) ExpectSameDType(scores.type(), mask.type());
  if (mask.dtype() == DType::kBool && !(static_cast<float>(fill) < 0))
    Fail("fill must be negative, not ", fill);
}

// Unlike in scaled_dot_product_attention, a bool mask hides a score behind any negative `fill`, and
// a query that sees no key gives NaN unless `safe`.
const CompositeOp kAttention(
    absl::StrCat(kFoundAttention,
                 "(Tensor query, Tensor key, Tensor value, Tensor? mask, *, float scale, "
                 "float fill, bool safe)"),
    [](const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
       double scale, double fill, bool safe) {
      // A file can name this op too, and the kernel relies on all that is checked here.
      for (const Tensor& operand : {query, key, value}) {
        ExpectFloating(operand.type());
        ExpectSameDType(query.type(), operand.type());
        if (operand.dim() < 2) Fail("query, key and value need at least 2 dimensions");
      }
      Tensor scores = matmul(query, transpose(key, -1, -2)) * scale;
      if (mask.defined()) {
        CheckMask(mask, scores, fill);
        scores = nn::MaskScores(scores, mask, fill);
      }
      return matmul(Apply(Op::Named(safe ? "safe_softmax" : "softmax"), scores, -1), value);
    });

// The same, with a mask as MaskByDistance gives it.
const CompositeOp kDistanceAttention(
    absl::StrCat(kFoundDistanceAttention,
                 "(Tensor query, Tensor key, Tensor value, Tensor mask, *, float scale, "
                 "float fill, bool safe)"),
    [](const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
       double scale, double fill, bool safe) {
      const SymInt queries = query.size(-2), keys = key.size(-2);
      ExpectEqual(mask.shape(), {sym_max(queries + keys - 1, 0)}, "the mask and the distances");
      const Tensor places = unsqueeze(arange(queries), 1) - arange(keys) + (keys - 1);
      return Apply(kAttention, query, key, value,
                   reshape(index_select(mask, 0, flatten(places)), places.shape()), scale, fill,
                   safe);
    });

bool IsLastDim(const Attr& dim, const Node& x) {
  return WrapDim(dim.integer(), x.type().rank()) == x.type().rank() - 1;
}

// Whether `test` is true for the rows of `scores` that are -inf throughout.
bool FindsHiddenRows(const Node& test, const Node& scores) {
  if (!test.Calls(prim::logical_not)) return false;
  const Node& any = *test.input(0);
  const int64_t rank = scores.type().rank();
  if (!CallsComposite(any, "any") || !any.input(0)->Calls(prim::logical_not) ||
      !any.attr("keepdim").boolean()) {
    return false;
  }
  const Node& hidden = *any.input(0)->input(0);
  return hidden.Calls(prim::eq) && hidden.input(0) == &scores &&
         IsNumber(*hidden.input(1), -kInfinity) &&
         ReducedDims(any.attr("dim").dims(), rank) == Dims{rank - 1};
}

// PyTorch decomposes safe_softmax into a softmax, of which it then zeroes those rows.
Node* RecognizeSafeSoftmax(Rewriter& r, Node& node) {
  if (!node.Calls(prim::where) || !IsNumber(*node.input(1), 0)) return nullptr;
  const Node& weights = *node.input(2);
  if (!CallsComposite(weights, "softmax") || !IsLastDim(weights.attr("dim"), weights) ||
      !FindsHiddenRows(*node.input(0), *weights.input(0))) {
    return nullptr;
  }
  return r.TryCall(Op::Named("safe_softmax"), weights.inputs(), weights.attrs());
}

// ONNX's exporters zero the weights that are NaN instead. Those fill whole rows of a softmax, and
// so of the product, which would have been 0 there unless a value is not finite.
Node* DelayZeroingOfNans(Rewriter& r, Node& node) {
  if (!node.Calls(prim::matmul) || !node.input(0)->Calls(prim::where) || !HasOneUse(*node.input(0)))
    return nullptr;
  const Node &zeroed = *node.input(0), &test = *zeroed.input(0);
  Node *weights = zeroed.input(2), *values = node.input(1);
  if (!IsNumber(*zeroed.input(1), 0) || !CallsComposite(*weights, "softmax") ||
      !IsLastDim(weights->attr("dim"), *weights) || !test.Calls(prim::ne) ||
      test.input(0) != weights || test.input(1) != weights)
    return nullptr;
  Node* product = r.Call(prim::matmul, {weights, values});
  Node* otherwise = r.Call(prim::sum, {r.Call(prim::sub, {values, values})}, {Dims{-2}, true});
  return r.Call(prim::where, {r.Call(prim::ne, {product, product}), otherwise, product});
}

// The decomposition also joins the batch dimensions of the weights, and of the values.
Node* UnflattenWeighting(Rewriter& r, Node& node) {
  if (!node.Calls(prim::matmul) || !node.input(0)->Calls(prim::reshape) ||
      !ChangesOnlyBatch(*node.input(0)))
    return nullptr;
  Node* weights = node.input(0)->input(0);
  Node* values = node.input(1);
  const Shape &flat = node.input(0)->type().shape(), &given = values->type().shape();
  if ((!CallsComposite(*weights, "softmax") && !CallsComposite(*weights, "safe_softmax")) ||
      given.size() < 2 ||
      !r.EqualShapes({flat.begin(), flat.end() - 2}, {given.begin(), given.end() - 2})) {
    return nullptr;
  }
  Shape shape = weights->type().shape();
  std::copy(given.end() - 2, given.end(), shape.end() - 2);
  values = r.Reshape(values->Calls(prim::reshape) ? values->input(0) : values, shape);
  return r.TryCall(prim::reshape, {r.TryCall(prim::matmul, {weights, values})},
                   {node.type().shape()});
}

struct MaskedScores {
  Scaled product;
  Node* mask = nullptr;
  bool mask_hides = false;  // It is true where the score is replaced, or it is subtracted.
  double fill = -kInfinity;
};

// The ways to read `scores` as a scaled product under a mask.
absl::InlinedVector<MaskedScores, 2> Readings(Node* scores) {
  if (scores->Calls(prim::add)) {
    return {{PeelFactors(scores->input(0)), scores->input(1)},
            {PeelFactors(scores->input(1)), scores->input(0)}};
  }
  if (scores->Calls(prim::sub)) return {{PeelFactors(scores->input(0)), scores->input(1), true}};
  if (!scores->Calls(prim::where)) return {{PeelFactors(scores)}};
  const bool hides = NumberOf(*scores->input(1)).has_value();
  const double fill = NumberOf(*scores->input(hides ? 1 : 2)).value_or(0);
  if (!(static_cast<float>(fill) < 0)) return {};
  return {{PeelFactors(scores->input(hides ? 2 : 1)), scores->input(0), hides, fill}};
}

// If `product` is scaled by a tensor that is the same for all keys, gives that call and takes it
// off.
const Node* PeelRowFactor(Scaled& product) {
  const Node& call = *product.value;
  if ((!call.Calls(prim::mul) && !call.Calls(prim::div)) || !HasOneUse(call)) return nullptr;
  for (size_t i = call.Calls(prim::div) ? 1 : 0; i < 2; ++i) {
    const Type& factor = call.input(i)->type();
    const Scaled rest = PeelFactors(call.input(1 - i));
    if (!rest.value->Calls(prim::matmul) || (factor.rank() > 0 && !factor.size(-1).Is(1))) continue;
    product = {rest.value, product.factor * rest.factor};
    return &call;
  }
  return nullptr;
}

Node* RecognizeProducts(Rewriter& r, Node& node) {
  if (!node.Calls(prim::matmul) || node.type().dtype() != DType::kFloat32) return nullptr;
  const Node& weights = *node.input(0);
  const bool safe = CallsComposite(weights, "safe_softmax");
  if ((!safe && !CallsComposite(weights, "softmax")) || !HasOneUse(weights) ||
      !IsLastDim(weights.attr("dim"), weights) || !HasOneUse(*weights.input(0))) {
    return nullptr;
  }
  for (auto [product, mask, mask_hides, fill] : Readings(weights.input(0))) {
    const Node* scaling = PeelRowFactor(product);
    if (!product.value->Calls(prim::matmul) || !HasOneUse(*product.value) ||
        !r.HasTypeOf(*product.value, weights) || (mask != nullptr && !mask->type().is_tensor())) {
      continue;
    }
    const bool selects = weights.input(0)->Calls(prim::where);
    if (mask != nullptr && mask->type().dtype() != (selects ? DType::kBool : DType::kFloat32))
      continue;
    Scaled query = PeelFactors(product.value->input(0));
    const Scaled key = PeelFactors(product.value->input(1));
    const double scale = product.factor * query.factor * key.factor;
    if (!std::isnormal(static_cast<float>(scale))) continue;
    if (scaling != nullptr) {
      const bool is_first = PeelFactors(scaling->input(0)).value == product.value;
      query.value = r.TryCall(scaling->op(), {query.value, scaling->input(is_first ? 1 : 0)});
    }
    if (mask_hides) mask = r.Call(selects ? prim::logical_not : prim::neg, {mask});
    return r.TryCall(kAttention,
                     {query.value, r.Transpose(key.value), node.input(1),
                      mask != nullptr ? mask : r.graph().Literal(Type())},
                     {scale, fill, safe});
  }
  return nullptr;
}

// For [..., heads, length, width] that repeats each of fewer heads, the same with the repeats as a
// dimension of their own, and so as a view.
Node* Repeated(const Rewriter& r, const Node& heads) {
  if (!heads.Calls(prim::reshape) || !heads.input(0)->Calls(prim::expand)) return nullptr;
  Shape shape = heads.input(0)->type().shape();
  if (shape.size() < 4) return nullptr;
  shape[shape.size() - 4] *= shape[shape.size() - 3];
  shape.erase(shape.end() - 3);
  return r.EqualShapes(shape, heads.type().shape()) ? heads.input(0) : nullptr;
}

Node* ShareGroupedHeads(Rewriter& r, Node& node) {
  if (!IsF32Attention(node)) return nullptr;
  Node* key = Repeated(r, *node.input(1));
  Node* value = Repeated(r, *node.input(2));
  if (key == nullptr || value == nullptr) return nullptr;
  const Shape groups = {key->type().size(-4), key->type().size(-3)};
  if (!r.EqualShapes(groups, {value->type().size(-4), value->type().size(-3)})) return nullptr;
  const auto split = [&](Node* x) {
    if (x->type().rank() < 3) return x;
    Shape shape = x->type().shape();
    const Shape& heads = shape[shape.size() - 3].Is(1) ? Shape{1, 1} : groups;
    shape.insert(shape.erase(shape.end() - 3), heads.begin(), heads.end());
    return r.TryCall(prim::reshape, {x}, {shape});
  };
  Node* grouped =
      r.TryCall(node.op(), {split(node.input(0)), key, value, split(node.input(3))}, node.attrs());
  return r.TryCall(prim::reshape, {grouped}, {node.type().shape()});
}

// Such a mask needs memory for a row and a column, and not for their product.
Node* ShortenMask(Rewriter& r, Node& node) {
  if (!IsF32Attention(node) || node.Calls(kDistanceAttention) || !node.input(3)->type().is_tensor())
    return nullptr;
  Attrs attrs = node.attrs();
  if (!node.Calls(kAttention)) {
    const SymInt depth = node.input(0)->type().size(-1);
    const Attr& scale = node.attr("scale");
    if (node.attr("is_causal").boolean() || (scale.is_none() && !depth.is_constant()))
      return nullptr;
    attrs = {scale.is_none() ? 1 / std::sqrt(std::max(1.0, static_cast<double>(depth.value())))
                             : scale.real(),
             -kInfinity, true};
  }
  Nodes inputs = node.inputs();
  inputs[3] = MaskByDistance(r, *inputs[3], inputs[0]->type().size(-2), inputs[1]->type().size(-2));
  return r.TryCall(kDistanceAttention, std::move(inputs), std::move(attrs));
}

}  // namespace

bool RecognizeAttention(Graph& graph) {
  const bool prepared =
      Rewriter(graph, {RecognizeSafeSoftmax, DelayZeroingOfNans, UnflattenWeighting}).Run();
  const bool found = Rewriter(graph, {RecognizeProducts}).Run() || prepared;
  return Rewriter(graph, {ShortenMask}).Run() || found;
}

bool RecognizeGroupedHeads(Graph& graph) { return Rewriter(graph, {ShareGroupedHeads}).Run(); }

}  // namespace isotrace::runtime
