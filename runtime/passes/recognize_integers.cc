// Finds `dequantize` where a model spells it out, or where PyTorch's decompositions have opened it.
#include <algorithm>

#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/constants.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/rewriter.h"

namespace isotrace::runtime {
namespace {

bool HasBytes(const Node& node) {
  const Type& type = node.type();
  return type.is_tensor() && type.rank() > 0 &&
         (type.dtype() == DType::kInt8 || type.dtype() == DType::kUInt8);
}

bool IsByteMatrix(const Node& node) {
  return HasBytes(node) && node.type().rank() == 2 && IsConstantView(node) &&
         SuitsQuantizing(node.type().size(0).value(), node.type().size(1).value());
}

// Halves hold every byte exactly.
bool IsF32OrHalf(const Node& node) {
  return node.type().dtype() == DType::kFloat32 || IsHalf(node.type().dtype());
}

Node* Converted(Graph& graph, Node* x, DType dtype) {
  return x->type().dtype() == dtype ? x : graph.AddCall(prim::to, {x}, {dtype});
}

Node* Dequantize(Graph& graph, Node* bytes) {
  Node* one = graph.AddCall(prim::full, {}, {Shape(), Scalar(1), DType::kFloat32});
  return graph.AddCall(Op::Named("iso::dequantize"), {bytes, one, graph.Literal(Type())}, {0, 8});
}

// (float(bytes) - zero_point) * scale, perhaps without the zero point.
Node* RecognizeAffine(Rewriter& r, Node& node) {
  for (size_t i = 0; i < 2 && node.Calls(prim::mul) && IsF32OrHalf(node); ++i) {
    const Node* widened = node.input(i);
    Node* scale = node.input(1 - i);
    Node* zero_point = widened->Calls(prim::sub) ? widened->input(1) : nullptr;
    if (zero_point != nullptr) widened = widened->input(0);
    if (!widened->Calls(prim::to) || !HasBytes(*widened->input(0)) || !r.HasTypeOf(*widened, node))
      continue;
    // Of rank 0, or of the values' rank.
    const auto factor = [&](Node* x) -> Node* {
      if (x->type().is_number())
        return r.Call(prim::full, {}, {Shape(), x->type().number(), DType::kFloat32});
      if (!IsF32OrHalf(*x)) return nullptr;
      Shape shape = x->type().shape();
      if (shape.empty() || std::ssize(shape) == node.type().rank()) return x;
      shape.insert(shape.begin(), node.type().rank() - shape.size(), 1);
      return r.Reshape(x, shape);
    };
    scale = factor(scale);
    if (scale == nullptr) continue;
    if (zero_point != nullptr) {
      zero_point = factor(zero_point);
      if (zero_point == nullptr ||
          !r.EqualShapes(zero_point->type().shape(), scale->type().shape()))
        continue;
    }
    Node* result = r.TryCall(
        Op::Named("iso::dequantize"),
        {widened->input(0), scale, zero_point != nullptr ? zero_point : r.graph().Literal(Type())},
        {0, 8});
    if (result != nullptr) return Converted(r.graph(), result, node.type().dtype());
  }
  return nullptr;
}

// The same product in f32, or null. Its sums are rounded as a conversion would round them.
Node* ProductInF32(Graph& graph, const Node& product) {
  // No sum of this many products of bytes wraps around.
  constexpr int64_t kMostTerms = 1 << 15;
  const auto widens = [](const Node* x) {
    return x->Calls(prim::to) && x->type().dtype() == DType::kInt32 && HasBytes(*x->input(0));
  };
  if (!product.Calls(prim::matmul) || !std::ranges::all_of(product.inputs(), widens))
    return nullptr;
  Node* weights = product.input(1)->input(0);
  if (!IsByteMatrix(*weights) || weights->type().size(0).value() > kMostTerms) return nullptr;
  Node* left = Dequantize(graph, product.input(0)->input(0));
  return graph.AddCall(prim::matmul, {left, Dequantize(graph, weights)});
}

// A conversion of constant bytes, or of a product with them, from which a constant may have been
// taken to make up for a zero point.
Node* RecognizeConversion(Rewriter& r, Node& node) {
  if (!node.Calls(prim::to) || !IsF32OrHalf(node)) return nullptr;
  Graph& graph = r.graph();
  Node* source = node.input(0);
  const bool corrects = source->Calls(prim::sub) && source->type().dtype() == DType::kInt32 &&
                        source->input(1)->type().is_tensor() &&
                        IsConstantExpression(*source->input(1));
  Node* result = IsByteMatrix(*source)
                     ? Dequantize(graph, source)
                     : ProductInF32(graph, corrects ? *source->input(0) : *source);
  if (result == nullptr) return nullptr;
  if (corrects)
    result =
        graph.AddCall(prim::sub, {result, Converted(graph, source->input(1), DType::kFloat32)});
  return Converted(graph, result, node.type().dtype());
}

}  // namespace

bool RecognizeIntegers(Graph& graph) {
  if (std::ranges::none_of(graph.captures(), [](const Node* x) { return HasBytes(*x); }))
    return false;
  const bool found = Rewriter(graph, {RecognizeAffine}).Run();
  return Rewriter(graph, {RecognizeConversion}).Run() || found;
}

}  // namespace isotrace::runtime
