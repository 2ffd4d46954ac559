#include "isotrace/tracer/ops/movement.h"

#include <algorithm>
#include <string>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::Checked;
using internal::DimRange;
using internal::ExpandTo;
using internal::PermuteTo;
using internal::ReshapeTo;
using internal::Splice;
using internal::ToList;

Tensor View(const Tensor& x, const Shape& shape) { return reshape(x, shape); }

Tensor Flatten(const Tensor& x, int64_t start, int64_t end) {
  const Shape shape = x.dim() == 0 ? Shape{1} : x.shape();
  const int64_t first = WrapDim(start, std::ssize(shape)),
                last = WrapDim(end, std::ssize(shape)) + 1;
  if (first >= last) Fail("start_dim comes after end_dim");
  return reshape(
      x, Splice(shape, first, last, {NumElements({shape.begin() + first, shape.begin() + last})}));
}

Tensor Unflatten(const Tensor& x, int64_t dim, const Shape& sizes) {
  dim = WrapDim(dim, x.dim());
  // Resolves a -1 against this dimension alone, which works for an empty batch too.
  const Type flat(x.dtype(), {x.size(dim)});
  OperandTypes operands;
  operands.push_back(flat);
  return reshape(
      x, Splice(x.shape(), dim, dim + 1, prim::reshape.Infer(operands, {sizes})[0].shape()));
}

Tensor Squeeze(const Tensor& x, const Dims& dims) {
  const Dims named = WrapDims(dims, x.dim());
  Shape shape;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (std::ranges::count(named, dim) == 0 || x.size(dim) != 1) shape.push_back(x.size(dim));
  }
  return ReshapeTo(x, shape);
}

Tensor Unsqueeze(const Tensor& x, int64_t dim) {
  dim = WrapDim(dim, x.dim() + 1);
  return reshape(x, Splice(x.shape(), dim, dim, {1}));
}

Tensor Transpose(const Tensor& x, int64_t dim0, int64_t dim1) {
  Dims order = DimRange(0, std::max<int64_t>(x.dim(), 1));
  std::swap(order[WrapDim(dim0, std::ssize(order))], order[WrapDim(dim1, std::ssize(order))]);
  return x.dim() == 0 ? x : permute(x, order);
}

Tensor MoveDim(const Tensor& x, const Dims& source, const Dims& destination) {
  if (source.size() != destination.size()) Fail("the two lists of dimensions differ in length");
  const Dims moved = WrapDims(source, x.dim()), taken = WrapDims(destination, x.dim());
  Dims order;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (std::ranges::count(moved, dim) == 0) order.push_back(dim);
  }
  for (const int64_t place : taken) {
    const auto* given = std::ranges::find_if(
        destination, [&](int64_t dim) { return WrapDim(dim, x.dim()) == place; });
    order.insert(order.begin() + place, WrapDim(source[given - destination.begin()], x.dim()));
  }
  return PermuteTo(x, order);
}

Tensor RollAlong(const Tensor& x, const SymInt& shift, int64_t dim) {
  const SymInt size = x.size(dim), period = sym_max(size, 1);
  // Two slices would have sizes that only guards could add up again.
  if (!size.is_constant() || !shift.is_constant())
    return index_select(x, dim, (arange(size) - shift) % period);
  const SymInt kept = size - shift % period;
  return kept.Is(size) ? x : cat({slice(x, dim, kept), slice(x, dim, 0, kept)}, dim);
}

Tensor Roll(Tensor x, const Shape& shifts, const Dims& dims) {
  if (shifts.size() != std::max<size_t>(dims.size(), 1))
    Fail("it needs one shift for each dimension");
  if (dims.empty()) return ReshapeTo(RollAlong(flatten(x), shifts[0], 0), x.shape());
  for (size_t i = 0; i < dims.size(); ++i) x = RollAlong(x, shifts[i], dims[i]);
  return x;
}

std::vector<Tensor> BroadcastTensors(std::vector<Tensor> tensors) {
  Shape shape;
  for (const Tensor& tensor : tensors) shape = BroadcastShapes(shape, tensor.shape());
  for (Tensor& tensor : tensors) tensor = ExpandTo(tensor, shape);
  return tensors;
}

std::vector<Tensor> Meshgrid(std::vector<Tensor> vectors, const std::string& indexing) {
  if (indexing != "ij" && indexing != "xy")
    Fail("indexing must be 'ij' or 'xy', not '", indexing, "'");
  const size_t swapped = indexing == "xy" && vectors.size() >= 2 ? 2 : 0;
  for (size_t i = 0; i < vectors.size(); ++i) {
    if (vectors[i].dim() > 1) Fail("it takes vectors");
    Shape shape(vectors.size(), 1);
    shape[i < swapped ? 1 - i : i] = vectors[i].numel();
    vectors[i] = reshape(vectors[i], shape);
  }
  return BroadcastTensors(std::move(vectors));
}

Tensor Repeat(const Tensor& x, const Shape& repeats) {
  const int64_t added = std::ssize(repeats) - x.dim();
  if (added < 0) Fail("it needs a count for each of ", x.dim(), " dimensions, not ", repeats);
  ExpectValidShape(repeats);
  const Shape sizes = Splice(x.shape(), 0, 0, Shape(added, 1));
  // Each dimension becomes two, of which the first counts the copies.
  Shape one, all, merged;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (!repeats[dim].Is(1)) {
      one.push_back(1);
      all.push_back(repeats[dim]);
    }
    if (!sizes[dim].Is(1)) {
      one.push_back(sizes[dim]);
      all.push_back(sizes[dim]);
    }
    merged.push_back(repeats[dim] * sizes[dim]);
  }
  return ReshapeTo(SameShape(one, all) ? x : expand(ReshapeTo(x, one), all), merged);
}

Tensor RepeatEach(const Tensor& x, const SymInt& count, int64_t dim) {
  dim = WrapDim(dim, x.dim());
  ExpectValidShape({count});
  const Tensor copies = expand(unsqueeze(x, dim + 1), Splice(x.shape(), dim + 1, dim + 1, {count}));
  return flatten(copies, dim, dim + 1);
}

Tensor RepeatInterleave(const Tensor& given, const Tensor& repeats, std::optional<int64_t> along,
                        const std::optional<SymInt>& output_size) {
  if (!IsInteger(repeats.dtype()) || repeats.dim() > 1)
    Fail("the counts must be a vector of integers");
  const Tensor x = along ? given : flatten(given);
  const int64_t dim = along.value_or(0);
  if (repeats.type().is_number()) return RepeatEach(x, repeats.type().number().integer(), dim);
  Tensor counts = ExpandTo(to(repeats, DType::kInt64), {x.size(dim)});
  counts = Checked(counts, counts >= 0, "the counts of repeat_interleave must not be negative");
  if (output_size) {
    counts = Checked(counts, sum(counts) == *output_size,
                     "the counts of repeat_interleave must add up to output_size");
  }
  const SymInt total = output_size ? *output_size : item(sum(counts), {});
  // Marks where each run ends.
  const Tensor ends = cumsum(counts, 0);
  const Tensor marks = index_add(zeros({total + 1}, DType::kInt64), 0, ends, ones_like(ends));
  return index_select(x, dim, narrow(cumsum(marks, 0), 0, 0, total));
}

Tensor Stack(std::vector<Tensor> tensors, int64_t dim) {
  for (Tensor& tensor : tensors) tensor = unsqueeze(tensor, dim);
  return cat(tensors, dim);
}

// It pads before it crops, since one side's crop may reach into the other's padding.
Tensor ConstantPad(Tensor x, const Shape& pad, const Scalar& value) {
  if (pad.size() % 2 != 0 || std::ssize(pad) > 2 * x.dim())
    Fail("pad needs two amounts for each padded dimension");
  for (size_t i = 0; i < pad.size(); i += 2) {
    const int64_t dim = x.dim() - 1 - static_cast<int64_t>(i / 2);
    const SymInt size = x.size(dim) + pad[i] + pad[i + 1];
    const SymInt before = sym_max(pad[i], 0), after = sym_max(pad[i + 1], 0);
    const auto border = [&](const SymInt& width) {
      return full(Splice(x.shape(), dim, dim + 1, {width}), value, x.dtype());
    };
    std::vector<Tensor> parts = {x};
    if (!before.Is(0)) parts.insert(parts.begin(), border(before));
    if (!after.Is(0)) parts.push_back(border(after));
    if (parts.size() > 1) x = cat(parts, dim);
    if (!x.size(dim).Is(size) || !before.Is(pad[i])) x = narrow(x, dim, before - pad[i], size);
  }
  return x;
}

bool IsEmptyVector(const Tensor& x) { return x.dim() == 1 && x.size(0).Is(0); }

ISOTRACE_EARLY const CompositeOp kView("view(Tensor self, SymInt[] size)", View);
ISOTRACE_EARLY const CompositeOp kFlatten("flatten(Tensor self, int start_dim, int end_dim)",
                                          Flatten);
ISOTRACE_EARLY const CompositeOp kUnflatten("unflatten(Tensor self, int dim, SymInt[] sizes)",
                                            Unflatten);
ISOTRACE_EARLY const CompositeOp kSqueeze("squeeze(Tensor self, int[] dim)", Squeeze);
ISOTRACE_EARLY const CompositeOp kUnsqueeze("unsqueeze(Tensor self, int dim)", Unsqueeze);
ISOTRACE_EARLY const CompositeOp kTranspose("transpose(Tensor self, int dim0, int dim1)",
                                            Transpose);
ISOTRACE_EARLY const CompositeOp kMoveDim("movedim(Tensor self, int[] source, int[] destination)",
                                          MoveDim);
ISOTRACE_EARLY const CompositeOp kRoll("roll(Tensor self, SymInt[] shifts, int[] dims)", Roll);
ISOTRACE_EARLY const CompositeOp
    kBroadcastTensors("broadcast_tensors(Tensor[] tensors) -> Tensor[]", BroadcastTensors);
ISOTRACE_EARLY const CompositeOp
    kMeshgrid("meshgrid(Tensor[] tensors, *, str indexing) -> Tensor[]", Meshgrid);
ISOTRACE_EARLY const CompositeOp kRepeat("repeat(Tensor self, SymInt[] repeats)", Repeat);
ISOTRACE_EARLY const CompositeOp kRepeatInterleave(
    "repeat_interleave(Tensor self, Tensor repeats, int? dim, *, SymInt? output_size)",
    RepeatInterleave, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kStack("stack(Tensor[] tensors, int dim)", Stack);
ISOTRACE_EARLY const CompositeOp
    kConstantPad("constant_pad_nd(Tensor self, SymInt[] pad, Scalar value)", ConstantPad);

}  // namespace

Tensor reshape(const Operand& x, const Shape& shape) { return Apply(prim::reshape, x, shape); }
Tensor view(const Operand& x, const Shape& shape) { return Apply(kView, x, shape); }
Tensor flatten(const Operand& x, int64_t start_dim, int64_t end_dim) {
  return Apply(kFlatten, x, start_dim, end_dim);
}
Tensor unflatten(const Operand& x, int64_t dim, const Shape& sizes) {
  return Apply(kUnflatten, x, dim, sizes);
}
Tensor squeeze(const Operand& x, const DimList& dims) { return Apply(kSqueeze, x, dims); }
Tensor squeeze(const Operand& x) { return squeeze(x, DimRange(0, x.dim())); }
Tensor unsqueeze(const Operand& x, int64_t dim) { return Apply(kUnsqueeze, x, dim); }
Tensor permute(const Operand& x, const DimList& dims) { return Apply(prim::permute, x, dims); }
Tensor transpose(const Operand& x, int64_t dim0, int64_t dim1) {
  return Apply(kTranspose, x, dim0, dim1);
}
Tensor flip(const Operand& x, const DimList& dims) { return Apply(prim::flip, x, dims); }
Tensor expand(const Operand& x, const Shape& shape) { return Apply(prim::expand, x, shape); }
Tensor movedim(const Operand& x, const DimList& source, const DimList& destination) {
  return Apply(kMoveDim, x, source, destination);
}
Tensor roll(const Operand& x, const Shape& shifts, const DimList& dims) {
  return Apply(kRoll, x, shifts, dims);
}

std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors,
                                      std::source_location site) {
  return ToList(ApplyAll(kBroadcastTensors, tensors, site));
}
std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, std::string_view indexing,
                             std::source_location site) {
  return ToList(ApplyAll(kMeshgrid, vectors, std::string(indexing), site));
}
Tensor repeat(const Operand& x, const Shape& repeats) { return Apply(kRepeat, x, repeats); }
Tensor tile(const Operand& x, const Shape& repeats) {
  const int64_t missing = std::max<int64_t>(x.dim() - std::ssize(repeats), 0);
  return repeat(x, Splice(repeats, 0, 0, Shape(missing, 1)));
}
Tensor repeat_interleave(const Operand& x, const Operand& repeats, std::optional<int64_t> dim,
                         const std::optional<SymInt>& output_size) {
  return Apply(kRepeatInterleave, x, repeats, dim, output_size);
}

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim, std::source_location site) {
  if (std::ranges::none_of(tensors, IsEmptyVector)) return Apply(prim::cat, tensors, dim, site);
  const auto other = std::ranges::find_if_not(tensors, IsEmptyVector);
  if (other == tensors.end()) return Apply(prim::cat, tensors, 0, site);
  // The empty ones take a shape that fits, and so keep their say in the dtype.
  const int64_t along = WrapDim(dim, other->dim());
  std::vector<Tensor> parts = tensors;
  for (Tensor& part : parts) {
    if (IsEmptyVector(part)) part = ReshapeTo(part, Splice(other->shape(), along, along + 1, {0}));
  }
  return Apply(prim::cat, parts, dim, site);
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t dim, std::source_location site) {
  return Apply(kStack, tensors, dim, site);
}
Tensor constant_pad_nd(const Operand& x, const Shape& pad, const Scalar& value) {
  return Apply(kConstantPad, x, pad, value);
}

}  // namespace isotrace
