// Brings products of quantised operands into the form that the integer kernels take.
#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/constants.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/rewriter.h"
#include "isotrace/runtime/passes/rounding.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::runtime {
namespace {

Tensor Unrounded(const Tensor& x, const Tensor& /*scale*/, const Tensor& /*zero_point*/) {
  if (!IsF32(x.type())) Fail("the operand must be a tensor of f32");
  return detach(x);
}

const CompositeOp kOperand(absl::StrCat(kInt8Operand,
                                        "(Tensor self, Tensor? scale, Tensor? zero_point)"),
                           Unrounded);

bool IsDequantize(const Node& node) { return CallsComposite(node, "iso::dequantize"); }

Node* Filled(Graph& graph, const Shape& shape, double value) {
  return graph.AddCall(prim::full, {}, {shape, Scalar(value), DType::kFloat32});
}

Node* ConvertedToF32(Graph& graph, Node* x) {
  return x->type().dtype() == DType::kFloat32 ? x : graph.AddCall(prim::to, {x}, {DType::kFloat32});
}

// Gives a `dequantize` of constants the operands that packing takes.
Node* StoreOperands(Rewriter& r, Node& node) {
  if (!IsDequantize(node) || !IsConstantExpression(node)) return nullptr;
  Nodes inputs = node.inputs();
  const auto store = [&](Node*& input, bool suits, DType dtype) {
    if (!suits || !IsConstantView(*input))
      input = AddConstant(r.graph(), to(ValueOf(*input), dtype), input->name());
  };
  store(inputs[0], true, inputs[0]->type().dtype());
  const DType scale = inputs[1]->type().dtype();
  store(inputs[1], scale == DType::kFloat32 || scale == DType::kBFloat16, DType::kFloat32);
  if (!inputs[2]->type().is_none() && !any(ValueOf(*inputs[2]) != 0).item<bool>())
    inputs[2] = r.graph().Literal(Type());
  if (!inputs[2]->type().is_none())
    store(inputs[2], inputs[2]->type().dtype() == DType::kFloat32, DType::kFloat32);
  return inputs == node.inputs() ? nullptr : r.graph().AddCall(node.op(), inputs, node.attrs());
}

class Planner {
 public:
  Planner(Graph& graph, bool rounds) : graph_(graph), rewriter_(graph, {}), rounds_(rounds) {}

  // Whether the product will pack integer weights.
  bool Plan(Node& product) {
    const Graph::InsertBefore here(graph_, &product);
    const bool convolves = product.Calls(prim::convolution);
    if (convolves && (product.attr("groups").integer() != 1 || (!rounds_ && !HasGrid(product))))
      return false;
    if (convolves) PrepareFilter(product);
    const Node& weights = *product.input(1);
    if (!IsIntegerWeights(weights) || (!convolves && weights.type().rank() != 2)) return false;
    Node* none = graph_.Literal(Type());
    Nodes inputs = {product.input(0), none, none};
    if (HasGrid(product)) {
      const Node& source = *product.input(0);
      inputs[1] = ConvertedToF32(graph_, source.input(1));
      inputs[2] = source.input(2)->type().is_none() ? Filled(graph_, inputs[1]->type().shape(), 0)
                                                    : ConvertedToF32(graph_, source.input(2));
      if (source.input(0)->type().dtype() == DType::kUInt8)
        inputs[2] = graph_.AddCall(prim::sub, {inputs[2], graph_.Literal(Scalar(128))});
    } else if (!rounds_) {
      return true;
    }
    graph_.SetInput(&product, 0, graph_.AddTypedCall(kOperand, inputs, {}, {inputs[0]->type()}));
    return true;
  }

 private:
  // Whether the first operand is bytes with one scale, or in a matmul with one for each row.
  bool HasGrid(const Node& product) const {
    const Node& source = *product.input(0);
    if (!IsDequantize(source) || source.attr("bits").integer() != 8) return false;
    const Type& scale = source.input(1)->type();
    Shape rows = source.type().shape();
    rows.back() = 1;
    return scale.numel().Is(1) ||
           (product.Calls(prim::matmul) && rewriter_.EqualShapes(scale.shape(), rows));
  }

  // The kernel reads a filter with its channels last.
  void PrepareFilter(Node& convolution) {
    Node* filter = convolution.input(1);
    const Type& type = filter->type();
    const bool is_quantised = IsIntegerWeights(*filter);
    if (!is_quantised && (!rounds_ || !IsConstantExpression(*filter))) return;
    if (!SuitsIntegerFilter(type)) return;
    const int64_t outputs = type.size(0).value();
    Tensor values = movedim(ValueOf(is_quantised ? *filter->input(0) : *filter), 1, -1);
    Nodes inputs = is_quantised ? filter->inputs() : Nodes(3, graph_.Literal(Type()));
    if (!is_quantised) {
      const Tensor matrix = reshape(values, {outputs, -1});
      const std::optional<RoundedRows> rounded = RoundRows(matrix, matrix.size(1).value(), 8);
      if (!rounded) return;
      Shape each(type.rank(), 1);
      each[0] = outputs;
      values = reshape(rounded->values, values.shape());
      inputs[1] = AddConstant(graph_, reshape(rounded->scale, each), "scale");
    }
    Dims order = {0, type.rank() - 1};
    for (int64_t dim = 1; dim < type.rank() - 1; ++dim) order.push_back(dim);
    inputs[0] = graph_.AddCall(prim::permute, {AddConstant(graph_, values, "filter")}, {order});
    graph_.SetInput(&convolution, 1,
                    graph_.AddCall(Op::Named("iso::dequantize"), std::move(inputs), {0, 8}));
  }

  Graph& graph_;
  Rewriter rewriter_;
  bool rounds_;
};

}  // namespace

bool PlanIntegerProducts(Graph& graph, bool rounds, const Keeps& is_taken) {
  bool changed = Rewriter(graph, {StoreOperands}).Run();
  Planner planner(graph, rounds);
  absl::flat_hash_map<const Node*, Node*> widened;
  for (Node& node : graph) {
    const bool packs = IsProduct(node) && !is_taken(node) && planner.Plan(node);
    changed |= packs;
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      const Node& input = *node.input(i);
      if ((packs && i == 1) || !IsIntegerWeights(input)) continue;
      Node*& copy = widened[&input];
      if (copy == nullptr) copy = AddConstant(graph, ValueOf(input), input.name());
      graph.SetInput(&node, i, copy);
      changed = true;
    }
  }
  return changed;
}

}  // namespace isotrace::runtime
