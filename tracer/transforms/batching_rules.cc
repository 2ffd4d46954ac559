// How each op runs on a batch. The mode has checked the call on one example's types already.
#include <algorithm>
#include <string_view>
#include <utility>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/batching.h"

namespace isotrace {
namespace transforms {
namespace {

int64_t ExampleRank(const VmapCall& c, size_t operand) {
  return c.call.inputs[operand].dim() - c.batched[operand];
}

Tensor Batch(const VmapCall& c, size_t operand) {
  return AsBatch(c.call.inputs[operand], c.batched[operand], c.size);
}

OpCall AllBatched(const VmapCall& c) {
  OpCall call = c.call;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.inputs[i].defined()) call.inputs[i] = Batch(c, i);
  }
  return call;
}

Shape BatchedResultShape(const VmapCall& c) {
  return Concat({c.size}, OnExample(c).Infer()[0].shape());
}

Dims Shifted(Dims dims, int64_t rank) {
  for (int64_t& dim : dims) dim = WrapDim(dim, rank) + 1;
  return dims;
}

// `dim`, as a dimension of the batch of the first operand.
int64_t ShiftedDim(const VmapCall& c) {
  return WrapDim(c.call.attr("dim").integer(), ExampleRank(c, 0)) + 1;
}

// For an op that broadcasts from the right: the batch only has to stand clear of the examples.
Tensors Broadcasting(const VmapCall& c) {
  int64_t rank = 0;
  for (size_t i = 0; i < c.batched.size(); ++i) rank = std::max(rank, ExampleRank(c, i));
  Tensors inputs = c.call.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (c.batched[i]) inputs[i] = WithExampleRank(inputs[i], rank);
  }
  return Dispatch(c.call.With(std::move(inputs)));
}

// A tensor of rank 0 has less say in promotion than a batch of them would, so it is converted
// first.
Tensors Pointwise(const VmapCall& c) {
  if (c.batched.size() == 1) return Dispatch(c.call);
  const OpCall example = OnExample(c);
  const DType dtype = ComputeType({example.op, example.input_types(), example.attrs});
  OpCall call = c.call;
  const size_t first = call.op.traits().pointwise == Promotion::kSelect ? 1 : 0;
  for (size_t i = first; i < call.inputs.size(); ++i) {
    if (c.batched[i] && ExampleRank(c, i) == 0) call.inputs[i] = to(call.inputs[i], dtype);
  }
  return Broadcasting({call, c.batched, c.size});
}

// For an op whose `dim` is the one dimension that it works along.
Tensors AlongDim(const VmapCall& c) {
  OpCall call = AllBatched(c);
  call.attr("dim") = ShiftedDim(c);
  return Dispatch(call);
}

// Examples of rank 0 accept a dimension that names nothing, so each becomes a vector of one.
Tensors OnScalars(const VmapCall& c, Attr dim) {
  OpCall call = c.call.With({unsqueeze(c.call.inputs[0], 1)});
  call.attr("dim") = std::move(dim);
  return {ReshapeTo(Dispatch(call)[0], {c.size})};
}

Tensors AlongDimOrScalar(const VmapCall& c) {
  return ExampleRank(c, 0) == 0 ? OnScalars(c, 1) : AlongDim(c);
}

Tensors WithDims(const VmapCall& c, std::string_view name, const Dims& dims) {
  OpCall call = c.call;
  call.attr(name) = Shifted(dims, ExampleRank(c, 0));
  return Dispatch(call);
}

Tensors Reduce(const VmapCall& c) {
  if (ExampleRank(c, 0) == 0) return OnScalars(c, Dims{1});
  return WithDims(c, "dim", ReducedDims(c.call.attr("dim").dims(), ExampleRank(c, 0)));
}

Tensors Flip(const VmapCall& c) {
  return WithDims(c, "dims", WrapDims(c.call.attr("dims").dims(), ExampleRank(c, 0)));
}

Tensors Permute(const VmapCall& c) {
  Dims order = Shifted(c.call.attr("dims").dims(), ExampleRank(c, 0));
  order.insert(order.begin(), 0);
  return {permute(c.call.inputs[0], order)};
}

Tensors Reshape(const VmapCall& c) { return {reshape(c.call.inputs[0], BatchedResultShape(c))}; }

Tensors Expand(const VmapCall& c) {
  const Shape shape = BatchedResultShape(c);
  return {expand(WithExampleRank(c.call.inputs[0], std::ssize(shape) - 1), shape)};
}

// The batched index of index_select or one of its kin, as that of gather or a scatter.
Tensor SpreadIndex(const VmapCall& c, const Shape& picked) {
  const Tensor& index = c.call.inputs[1];
  Shape shape(picked.size(), 1);
  shape[0] = c.size;
  shape[ShiftedDim(c)] = index.size(1);
  return ExpandTo(ReshapeTo(index, shape), picked);
}

Tensors IndexSelect(const VmapCall& c) {
  const Tensor &x = c.call.inputs[0], &index = c.call.inputs[1];
  const int64_t dim = ShiftedDim(c);
  if (!c.batched[1]) return {index_select(x, dim, index)};
  if (c.batched[0]) return {gather(x, dim, SpreadIndex(c, BatchedResultShape(c)))};
  const Tensor picked = index_select(x, dim - 1, flatten(index));
  return {MoveDim(unflatten(picked, dim - 1, index.shape()), dim - 1, 0)};
}

Tensors IndexWrite(const VmapCall& c) {
  const Tensor x = Batch(c, 0), source = Batch(c, 2);
  if (!c.batched[1]) return {Apply(c.call.op, x, ShiftedDim(c), c.call.inputs[1], source)};
  const Op& op = c.call.op == prim::index_add ? prim::scatter_add : prim::scatter;
  return {Apply(op, x, ShiftedDim(c), SpreadIndex(c, source.shape()), source)};
}

// Runs a windowed op with the batch merged into the images of its first `count` operands.
Tensors MergedWithImages(const VmapCall& c, size_t count) {
  const Shape shape = BatchedResultShape(c);
  OpCall call = c.call;
  for (size_t i = 0; i < count; ++i) call.inputs[i] = flatten(Batch(c, i), 0, 1);
  if (call.op.FindAttr("input_size")) {
    call.attr("input_size") = Concat({shape[0] * shape[1]}, {shape.begin() + 2, shape.end()});
  }
  return {reshape(Dispatch(call)[0], shape)};
}

Tensors Pool(const VmapCall& c) { return MergedWithImages(c, c.batched.size()); }

// With a weight for each example, the examples become further groups. Their number is an attribute
// that cannot be symbolic, so a symbolic batch is left to the loop.
Tensors Convolution(const VmapCall& c) {
  const bool gives_weight = c.call.op == prim::convolution_backward_weight;
  if (!gives_weight && !c.batched[1]) return MergedWithImages(c, 1);
  if (!c.size.is_constant() || c.size.Is(0)) return {};

  // Groups divide the first dimension of a weight, and the second of an image.
  const auto merge = [](const Tensor& batch, int64_t dim) {
    return flatten(MoveDim(batch, 0, dim), dim, dim + 1);
  };
  OpCall call = c.call.With({merge(Batch(c, 0), 1)});
  call.inputs.push_back(merge(Batch(c, 1), gives_weight ? 1 : 0));
  call.attr("groups") = c.call.attr("groups").size() * c.size;
  const int64_t dim = gives_weight ? 0 : 1;
  Shape shape = OnExample(c).Infer()[0].shape();
  const SymInt channels = shape[dim];
  shape[dim] *= c.size;
  if (call.op != prim::convolution) call.attr(gives_weight ? "weight_size" : "input_size") = shape;
  return {MoveDim(unflatten(Dispatch(call)[0], dim, {c.size, channels}), dim, 0)};
}

// For a layer that takes any leading dimensions on its input, but none on its weights.
Tensors WithSharedWeights(const VmapCall& c) {
  const bool shared = std::count(c.batched.begin() + 1, c.batched.end(), true) == 0;
  return shared ? Dispatch(c.call) : Tensors();
}

// Its tolerances are for each matrix, or else for all.
Tensors OfMatrices(const VmapCall& c) {
  const auto is_shared = [&](size_t i) { return !c.batched[i] && c.call.inputs[i].dim() == 0; };
  return is_shared(1) && is_shared(2) ? Dispatch(c.call) : Tensors();
}

Tensors Item(const VmapCall& /*call*/) {
  Fail(
      "Vmap: a size cannot depend on the example, as it would with item, nonzero or masked_select "
      "here. Use where() or nonzero_static, whose shapes are fixed");
}

Batches SymSize(const VmapCall& c) { return {Dispatch(OnExample(c)), {false}}; }

}  // namespace

void AddBatchingRules(RuleTable& table) {
  using Rule = Tensors (*)(const VmapCall&);
  const auto add = [&](Rule rule, std::initializer_list<const Op*> ops) {
    for (const Op* op : ops) table[op].vmap = rule;
  };
  for (const Op* op : Op::All()) {
    if (op->kind() != Op::Kind::kPrimitive) continue;
    if (op->is_pointwise()) add(Pointwise, {op});
    if (op->traits().reduction) add(Reduce, {op});
  }
  add(Broadcasting, {&prim::matmul});
  add(AlongDimOrScalar, {&prim::argmax, &prim::argmin});
  add(AlongDim, {&prim::cumsum, &prim::slice, &prim::slice_scatter, &prim::cat, &prim::gather,
                 &prim::scatter_add, &prim::scatter, &prim::scatter_combine, &prim::argtopk,
                 &prim::partial_sort, &prim::linear_recurrence});
  add(Flip, {&prim::flip});
  add(Permute, {&prim::permute});
  add(Reshape, {&prim::reshape});
  add(Expand, {&prim::expand});
  add(IndexSelect, {&prim::index_select});
  add(IndexWrite, {&prim::index_add, &prim::index_copy});
  add(Convolution,
      {&prim::convolution, &prim::convolution_backward_input, &prim::convolution_backward_weight});
  add(Pool, {&prim::avg_pool, &prim::avg_pool_backward, &prim::max_pool, &prim::max_pool_backward,
             &prim::max_pool_select});
  add(VmapOverLeadingDimension,
      {&prim::uniform, &Op::Named("iso::require"), &prim::bitcast, &prim::dft, &prim::cholesky,
       &prim::lu, &prim::solve, &prim::triangular_solve, &prim::qr, &prim::geqrf, &prim::eigh,
       &prim::eig, &prim::svd});
  add(OfMatrices, {&Op::Named("iso::linalg_pinv")});
  add(LoopOverBatch, {&prim::nonzero_static});
  add(Item, {&prim::item});
  table[&prim::sym_size].batched_call = SymSize;

  // These composites stay whole, for their own derivatives and kernels.
  for (const std::string_view name : {"relu", "silu", "gelu", "linear", "layer_norm", "rms_norm"}) {
    add(WithSharedWeights, {&Op::Named(name)});
  }
  for (const std::string_view name : {"softmax", "safe_softmax", "log_softmax"}) {
    add(AlongDimOrScalar, {&Op::Named(name)});
  }
}

}  // namespace transforms

Tensors VmapOverLeadingDimension(const VmapCall& call) {
  return Dispatch(transforms::AllBatched(call));
}

}  // namespace isotrace
