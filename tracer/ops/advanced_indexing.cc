// NumPy's advanced indexing, and the other ops whose indices may count from the end.
#include <algorithm>
#include <ranges>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using internal::AtLeastVector;
using internal::DimRange;
using internal::ExpandTo;
using internal::InRankOf;
using internal::ReshapeTo;
using internal::Splice;

using Indices = std::vector<Tensor>;

// One that is out of range stays as it is, for the error to name.
Tensor Wrapped(const Tensor& index, const SymInt& size) {
  if (index.dtype() != DType::kInt64 && index.dtype() != DType::kInt32) {
    Fail("an index must be i64 or i32, not ", index.dtype());
  }
  const Tensor wide = to(index, DType::kInt64);
  return where(wide < 0 && wide >= -size, wide + size, wide);
}

// Indexing several dimensions, restated as indexing one. They are brought together and merged: in
// place if they are neighbours, and otherwise at the front.
class Selection {
 public:
  Selection(const Tensor& x, const Indices& indices) {
    if (std::ssize(indices) > x.dim())
      Fail(indices.size(), " indices are too many for rank ", x.dim());
    for (int64_t dim = 0; dim < std::ssize(indices); ++dim) {
      if (indices[dim].defined()) dims_.push_back(dim);
    }
    if (dims_.empty()) Fail("it needs at least one index");
    const int64_t count = std::ssize(dims_);
    first_ = dims_.back() - dims_.front() + 1 == count ? dims_.front() : 0;
    together_ = movedim(x, dims_, Places());
    SymInt stride = 1;
    for (const int64_t dim : std::views::reverse(dims_)) {
      Tensor offsets = Wrapped(indices[dim], x.size(dim));
      if (count > 1) {
        // Looking the offsets up checks each index against its own dimension.
        offsets = reshape(index_select(arange(x.size(dim)) * stride, 0, flatten(offsets)),
                          offsets.shape());
      }
      positions_ = positions_.defined() ? positions_ + offsets : offsets;
      stride *= x.size(dim);
    }
    merged_ = ReshapeTo(together_, WithIndexed({stride}));
  }

  Tensor Read() const {
    return ReshapeTo(index_select(merged_, first_, flatten(positions_)),
                     WithIndexed(positions_.shape()));
  }

  Tensor Write(Tensor values, bool accumulate) const {
    const Shape shape = WithIndexed(positions_.shape());
    while (values.dim() > std::ssize(shape) && values.size(0) == 1) values = squeeze(values, 0);
    const Tensor rows = RowsOf(ExpandTo(values, shape), values);
    const Tensor written =
        (accumulate ? index_add : index_copy)(merged_, first_, flatten(positions_), rows);
    return movedim(ReshapeTo(written, together_.shape()), Places(), dims_);
  }

 private:
  // With the indexed dimensions merged. If the values repeat along only some of those, no strides
  // can do that, and a lookup spares the copy.
  Tensor RowsOf(const Tensor& expanded, const Tensor& values) const {
    const Shape given = Splice(values.shape(), 0, 0, Shape(expanded.dim() - values.dim(), 1));
    const Shape own(given.begin() + first_, given.begin() + first_ + positions_.dim());
    const SymInt count = NumElements(own);
    if (count.Is(1) || count.Is(positions_.numel()))
      return ReshapeTo(expanded, WithIndexed({positions_.numel()}));
    const Tensor distinct = ReshapeTo(ExpandTo(values, WithIndexed(own)), WithIndexed({count}));
    return index_select(distinct, first_,
                        flatten(ExpandTo(reshape(arange(count), own), positions_.shape())));
  }

  Dims Places() const { return DimRange(first_, first_ + std::ssize(dims_)); }
  Shape WithIndexed(const Shape& sizes) const {
    return Splice(together_.shape(), first_, first_ + std::ssize(dims_), sizes);
  }

  Dims dims_;
  int64_t first_ = 0;
  Tensor together_;
  Tensor merged_;
  Tensor positions_;
};

Tensor Index(const Tensor& x, const Indices& indices) { return Selection(x, indices).Read(); }

Tensor IndexPut(const Tensor& x, const Indices& indices, const Tensor& values, bool accumulate) {
  return Selection(x, indices).Write(to(values, x.dtype()), accumulate);
}

Tensor IndexFill(const Tensor& given, int64_t dim, const Tensor& index, const Tensor& value) {
  if (index.dim() > 1 || value.dim() > 0) Fail("it needs a vector of positions and one value");
  const Tensor x = AtLeastVector(given);
  Indices indices(WrapDim(dim, x.dim()));
  indices.push_back(index);
  return InRankOf(given, IndexPut(x, indices, value, false));
}

Tensor TakeAlongDim(const Tensor& x, const Tensor& indices, std::optional<int64_t> along) {
  if (!along) return index_select(flatten(x), 0, flatten(Wrapped(indices, x.numel())));
  if (x.dim() != indices.dim()) Fail("ranks differ: ", x.dim(), " and ", indices.dim());
  const int64_t dim = WrapDim(*along, x.dim());
  const Shape others = BroadcastShapes(Splice(x.shape(), dim, dim + 1, {}),
                                       Splice(indices.shape(), dim, dim + 1, {}));
  const auto spread = [&](const Tensor& t) {
    return ExpandTo(t, Splice(others, dim, dim, {t.size(dim)}));
  };
  return gather(spread(x), dim, spread(Wrapped(indices, x.size(dim))));
}

ISOTRACE_EARLY const CompositeOp kIndex("index(Tensor self, Tensor[]? indices)", Index);
ISOTRACE_EARLY const CompositeOp kIndexPut(
    "index_put(Tensor self, Tensor[]? indices, Tensor values, bool accumulate)", IndexPut);
ISOTRACE_EARLY const CompositeOp
    kIndexFill("index_fill(Tensor self, int dim, Tensor index, Tensor value)", IndexFill);
ISOTRACE_EARLY const CompositeOp
    kTakeAlongDim("take_along_dim(Tensor self, Tensor indices, int? dim)", TakeAlongDim);

bool IsMask(const Tensor& index) {
  return index.defined() && (index.dtype() == DType::kBool || index.dtype() == DType::kUInt8);
}

void ExpectMaskFits(const Tensor& x, const Tensor& mask, int64_t first) {
  bool fits = mask.dim() > 0 && first + mask.dim() <= x.dim();
  for (int64_t dim = 0; fits && dim < mask.dim(); ++dim)
    fits = Expect(mask.size(dim) == x.size(first + dim));
  if (!fits) Fail("the mask ", mask.type(), " does not fit ", x.type(), " from dimension ", first);
}

// Each mask becomes an index for each of its dimensions. Their length depends on data, so this
// cannot happen inside a composite.
Indices WithoutMasks(const Operand& x, const Indices& given) {
  Indices indices;
  for (const Tensor& index : given) {
    if (!IsMask(index)) {
      indices.push_back(index);
      continue;
    }
    ExpectMaskFits(x, index, std::ssize(indices));
    const Indices coordinates = unbind({nonzero({index, x.source()}), x.source()}, 1);
    indices.insert(indices.end(), coordinates.begin(), coordinates.end());
  }
  return indices;
}

}  // namespace

Tensor index(const Operand& x, const std::vector<Tensor>& indices) {
  return Apply(kIndex, x, WithoutMasks(x, indices));
}

Tensor index_put(const Operand& x, const std::vector<Tensor>& indices, const Operand& values,
                 bool accumulate) {
  const auto mask = std::ranges::find_if(indices, IsMask);
  if (accumulate || mask == indices.end() || !values.numel().Is(1) ||
      std::ranges::count_if(indices, &Tensor::defined) > 1) {
    return Apply(kIndexPut, x, WithoutMasks(x, indices), values, accumulate);
  }
  // One value under one mask needs no size that depends on data.
  const int64_t first = mask - indices.begin();
  ExpectMaskFits(x, *mask, first);
  const Shape shape = Splice(Shape(x.dim() - first, 1), 0, mask->dim(), mask->shape());
  return masked_fill(x, ReshapeTo(to(*mask, DType::kBool), shape), ReshapeTo(values, {}));
}

Tensor index_fill(const Operand& x, int64_t dim, const Operand& index, const Operand& value) {
  return Apply(kIndexFill, x, dim, index, value);
}
Tensor take_along_dim(const Operand& x, const Operand& indices, std::optional<int64_t> dim) {
  return Apply(kTakeAlongDim, x, indices, dim);
}

}  // namespace isotrace
