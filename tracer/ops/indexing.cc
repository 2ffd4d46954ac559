#include "isotrace/tracer/ops/indexing.h"

#include <string>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::AtLeastVector;
using internal::Checked;
using internal::ExpandTo;
using internal::InRankOf;
using internal::Limits;
using internal::Widen;

Tensor OneHot(const Tensor& indices, const SymInt& classes) {
  Shape shape = indices.shape();
  shape.push_back(classes);
  const Tensor wide = to(indices, DType::kInt64);
  const std::string bound = classes.is_constant() ? classes.ToString() : "num_classes";
  const Tensor known = Checked(indices, wide >= 0 && wide < classes,
                               "each class of one_hot must be at least 0 and below " + bound);
  return scatter(zeros(shape, DType::kInt64), -1, unsqueeze(known, -1), 1);
}

Tensor Nonzero(const Tensor& x) {
  return nonzero_static(x, item(count_nonzero(x), {0, x.numel().range().max}));
}

// The shape that `x` and a mask broadcast to.
Shape MaskedShape(const Tensor& x, const Tensor& mask) {
  if (mask.dtype() != DType::kBool) Fail("the mask must be bool");
  return BroadcastShapes(x.shape(), mask.shape());
}

Tensor MaskedSelect(const Tensor& x, const Tensor& mask) {
  const Shape shape = MaskedShape(x, mask);
  const Tensor positions = flatten(nonzero(flatten(ExpandTo(mask, shape))));
  return index_select(flatten(ExpandTo(x, shape)), 0, positions);
}

// Each element reads the source at its rank among the true ones. The others read a spare element at
// the front, so that the source may be empty.
Tensor MaskedScatter(const Tensor& x, const Tensor& mask, const Tensor& source) {
  ExpectSameDType(x.type(), source.type());
  const Shape shape = MaskedShape(x, mask);
  const Tensor flat = flatten(ExpandTo(mask, shape));
  const Tensor padded = cat({zeros({1}, x.dtype()), flatten(source)});
  const Tensor ranks =
      Checked(cumsum(flat, 0) * flat, sum(flat) <= source.numel(),
              "the source of masked_scatter has fewer elements than the mask selects");
  return where(mask, reshape(index_select(padded, 0, ranks), shape), x);
}

// The part of `source` that a scatter reads.
Tensor SourceFor(const Operand& x, const Operand& index, const Operand& source) {
  if (source.type().is_number())
    return full(index.shape(), source.type().number(), x.dtype(), x.source());
  Tensor part = AtLeastVector(source);
  for (int64_t dim = 0; part.dim() == index.dim() && dim < part.dim(); ++dim) {
    if (!IsKnown(part.size(dim) == index.size(dim)))
      part = narrow({part, x.source()}, dim, 0, index.size(dim));
  }
  return part;
}

// As in ATen, an index with no elements need not have the right rank or dtype.
bool IsStrayEmpty(const Tensor& x, const Tensor& index) {
  return (index.dim() != x.dim() || index.dtype() != DType::kInt64) && index.numel().Is(0);
}

// `extra` are the attributes after `dim`.
template <typename... Extra>
Tensor Scatter(const Op& op, const Operand& x, int64_t dim, const Operand& index,
               const Operand& source, const Extra&... extra) {
  if (IsStrayEmpty(x, index)) return x;
  const Operand places = AtLeastVector(index);
  return InRankOf(x,
                  Apply(op, AtLeastVector(x), dim, places, SourceFor(x, places, source), extra...));
}

Tensor WriteRows(const Op& op, const Operand& x, int64_t dim, const Operand& index,
                 const Operand& source) {
  return InRankOf(x, Apply(op, AtLeastVector(x), dim, AtLeastVector(index), AtLeastVector(source)));
}

// The value that a reduction ignores.
Scalar Identity(const std::string& reduce, DType dtype) {
  if (reduce != "amax" && reduce != "amin") return reduce == "prod" ? 1 : 0;
  if (IsFloating(dtype)) return reduce == "amax" ? -internal::kInfinity : internal::kInfinity;
  return reduce == "amax" ? Limits(dtype).first : Limits(dtype).second;
}

Tensor ScatterReduce(Tensor x, int64_t dim, const Tensor& index, const Tensor& source,
                     const std::string& reduce, bool include_self) {
  if (!include_self) x = scatter(x, dim, index, Identity(reduce, x.dtype()));
  if (reduce == "sum") return scatter_add(x, dim, index, source);
  if (reduce != "mean") return Scatter(prim::scatter_combine, x, dim, index, source, reduce);
  const Tensor total = scatter_add(x, dim, index, source);
  const Tensor count =
      maximum(scatter_add(full(x.shape(), include_self ? 1 : 0), dim, index, 1), 1);
  return to(IsInexact(x.dtype()) ? Widen(total, x.dtype()) / count : floor_divide(total, count),
            x.dtype());
}

ISOTRACE_EARLY const CompositeOp kOneHot("one_hot(Tensor self, SymInt num_classes)", OneHot);
ISOTRACE_EARLY const CompositeOp kNonzero("nonzero(Tensor self)", Nonzero, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp kMaskedSelect("masked_select(Tensor self, Tensor mask)",
                                               MaskedSelect, {.always_opens = true});
ISOTRACE_EARLY const CompositeOp
    kMaskedScatter("masked_scatter(Tensor self, Tensor mask, Tensor source)", MaskedScatter);
ISOTRACE_EARLY const CompositeOp kScatterReduce(
    "scatter_reduce(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool "
    "include_self)",
    ScatterReduce);

Attr Bound(int64_t value) {
  return value <= -Range::kInfinity || value >= Range::kInfinity ? Attr() : Attr(value);
}

}  // namespace

Tensor index_select(const Operand& x, int64_t dim, const Operand& index) {
  return InRankOf(x, Apply(prim::index_select, AtLeastVector(x), dim, AtLeastVector(index)));
}
Tensor index_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  return WriteRows(prim::index_add, x, dim, index, source);
}
Tensor index_copy(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  return WriteRows(prim::index_copy, x, dim, index, source);
}

Tensor gather(const Operand& x, int64_t dim, const Operand& index) {
  if (IsStrayEmpty(x, index)) return zeros(index.shape(), x.dtype(), x.source());
  return InRankOf(index, Apply(prim::gather, AtLeastVector(x), dim, AtLeastVector(index)));
}
Tensor scatter(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  return Scatter(prim::scatter, x, dim, index, source);
}
Tensor scatter_add(const Operand& x, int64_t dim, const Operand& index, const Operand& source) {
  return Scatter(prim::scatter_add, x, dim, index, source);
}
Tensor scatter_reduce(const Operand& x, int64_t dim, const Operand& index, const Operand& source,
                      std::string_view reduce, bool include_self) {
  return Apply(kScatterReduce, x, dim, index, source, std::string(reduce), include_self);
}

Tensor masked_scatter(const Operand& x, const Operand& mask, const Operand& source) {
  return Apply(kMaskedScatter, x, mask, source);
}
Tensor one_hot(const Operand& indices, const SymInt& num_classes) {
  return Apply(kOneHot, indices, num_classes);
}

SymInt item(const Operand& x, Range range) {
  return Apply(prim::item, x, Bound(range.min), Bound(range.max)).type().number().integer();
}

Tensor nonzero(const Operand& x) { return Apply(kNonzero, x); }
Tensor nonzero_static(const Operand& x, const SymInt& size) {
  return Apply(prim::nonzero_static, x, size);
}
Tensor masked_select(const Operand& x, const Operand& mask) {
  return Apply(kMaskedSelect, x, mask);
}

}  // namespace isotrace
