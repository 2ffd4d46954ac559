#include "isotrace/formats/onnx/ops/helpers.h"

#include <algorithm>
#include <vector>

#include "isotrace/ir/base/limits.h"

namespace isotrace::onnx {

const Tensor& WithRank(const Tensor& x, int64_t rank) {
  if (x.dim() != rank) Fail("expected ", rank, " dimensions, not ", x.type());
  return x;
}

const Tensor& WithLeastRank(const Tensor& x, int64_t rank) {
  if (x.dim() < rank) Fail("expected at least ", rank, " dimensions, not ", x.type());
  return x;
}

int64_t Positive(const Call& c, std::string_view name, std::optional<int64_t> otherwise) {
  const int64_t value = c.integer(name, otherwise);
  if (value < 1) Fail(name, " must be positive, not ", value);
  limits::kWindow.Check(value, name);
  return value;
}

Tensor FromSizes(const Shape& sizes) {
  std::vector<Tensor> parts;
  for (const SymInt& size : sizes) parts.push_back(full({1}, size));
  return parts.empty() ? zeros({0}, DType::kInt64) : cat(parts);
}

int64_t CountOf(const Tensor& list) {
  if (!list.numel().is_constant())
    Refuse("a list of sizes or axes whose length varies", "a tensor's rank must be fixed");
  limits::kPieces.Check(list.numel().value());
  return list.numel().value();
}

Tensor Beside(const Call& c, const Tensor& x, const Tensor& other) {
  if (!other.type().is_tensor() || x.dim() > other.dim() || x.dtype() != other.dtype()) return x;
  const std::optional<Scalar> number = c.known().FindNumber(x);
  return number ? Tensor::Number(*number) : x;
}

Tensor Wrapped(const Call& c, const Tensor& indices, const SymInt& size) {
  if (!IsInteger(indices.dtype())) Fail("expected integers, not ", indices.type());
  const Tensor wide = to(indices, DType::kInt64);
  const std::optional<Shape> known = c.known().FindSizes(wide);
  if (known && std::ranges::all_of(*known, [](const SymInt& index) { return IsKnown(index >= 0); }))
    return wide;
  return where(wide < 0, wide + size, wide);
}

namespace {

// [axes, rank], true where the axis is that dimension.
Tensor Matches(const Tensor& axes, int64_t rank) {
  const Tensor column = reshape(to(axes, DType::kInt64), {CountOf(axes), 1});
  const Tensor valid = column >= -rank && column < rank;
  return internal::Checked(where(column < 0, column + rank, column), valid,
                           "an axis is out of range") == arange(rank);
}

}  // namespace

Tensor AxisMask(const Tensor& axes, int64_t rank) { return any(Matches(axes, rank), 0); }

Tensor ForEachAxis(const Call& c, const Tensor& values, const Tensor& axes,
                   const Tensor& defaults) {
  const int64_t rank = CountOf(defaults), count = CountOf(values);
  const Tensor given = reshape(to(values, defaults.dtype()), {count});
  const std::optional<Dims> known =
      axes.defined() ? c.known().FindIntegers(axes) : DimRange(0, count);
  if ((axes.defined() && CountOf(axes) != count) || count > rank)
    Fail(count, " values do not fit the axes");
  if (!known) {
    const Tensor matches = Matches(axes, rank);
    return where(any(matches, 0), sum(where(matches, unsqueeze(given, 1), 0), 0), defaults);
  }
  Dims sources = DimRange(0, rank);
  for (int64_t i = 0; i < count; ++i) sources[WrapDim((*known)[i], rank)] = rank + i;
  return index_select(cat({defaults, given}), 0, FromSizes(Attr(sources).shape()));
}

Tensor Unmasked(const Tensor& values, const Tensor& mask, int64_t count) {
  if (count < 0) Fail("there are more axes than dimensions");
  return index_select(values, 0, slice(argsort(to(mask, DType::kInt64)), 0, 0, count));
}

Tensor AlongAxis(const Call& c, const Tensor& x, const Tensor& axis,
                 absl::FunctionRef<Tensor(const Tensor&, int64_t)> function) {
  if (CountOf(axis) != 1) Fail("expected one axis, not ", axis.type());
  if (const std::optional<Dims> known = c.known().FindIntegers(axis))
    return function(x, WrapDim(known->front(), x.dim()));
  const Tensor sizes = FromSizes(x.shape()), is_axis = AxisMask(axis, x.dim());
  const Tensor is_outer = cumsum(is_axis, 0) == 0;
  const auto size_of = [&](const Tensor& mask) { return item(prod(where(mask, sizes, 1)), {}); };
  const Shape around = {size_of(is_outer), size_of(is_axis), size_of(!is_outer && !is_axis)};
  const Tensor y = function(reshape(x, around), 1);
  return reshape(
      y, y.size(1).Is(around[1]) ? x.shape() : c.known().Sizes(where(is_axis, y.size(1), sizes)));
}

Tensor LogSoftmax(const Tensor& x, int64_t dim) {
  if (x.numel().Is(0)) return x;
  const Tensor wide = Widen(x, x.dtype()), shifted = wide - detach(amax(wide, dim, true));
  // The greatest term is 1, and would swamp the others.
  const Tensor is_greatest = to(shifted == 0, wide.dtype());
  return to(shifted - log1p(sum(exp(shifted) - is_greatest, dim, true) +
                            (sum(is_greatest, dim, true) - 1)),
            x.dtype());
}

Tensor ForChannels(const Tensor& x, int64_t rank) {
  return ReshapeTo(x, Splice(Shape(std::max<int64_t>(rank - 1, 1), 1), 0, 1, {x.numel()}));
}

}  // namespace isotrace::onnx
