// Operators that combine or order elements along axes.
#include <algorithm>
#include <tuple>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"

namespace isotrace::onnx {
namespace {

using Reducer = absl::FunctionRef<Tensor(const Tensor&, const Dims& dims, bool keepdim)>;

// Each size becomes two, of which the second is reduced. One of them is 1.
Tensor ReduceAnyAxes(const Call& c, const Tensor& axes, bool keepdim, Reducer reduce) {
  const Tensor& x = c[0];
  const Tensor sizes = FromSizes(x.shape()), mask = AxisMask(axes, x.dim()),
               kept = where(mask, 1, sizes);
  const Shape result =
      c.known().Sizes(keepdim ? kept : Unmasked(sizes, mask, x.dim() - CountOf(axes)));
  if (x.numel().Is(0))
    return reshape(reduce(reshape(x, {NumElements(result), 0}), {1}, false), result);
  const Tensor split = reshape(x, c.known().Sizes(stack({kept, where(mask, sizes, 1)}, 1), {1}));
  Dims odd;
  for (int64_t dim = 1; dim < split.dim(); dim += 2) odd.push_back(dim);
  return reshape(reduce(split, odd, false), result);
}

Tensor Reduce(const Call& c, Reducer reduce) {
  const Tensor &x = c[0], axes = c.moved("axes", 1);
  const bool keepdim = c.flag("keepdims", true), skips = c.flag("noop_with_empty_axes");
  const std::optional<Dims> dims = axes.defined() ? c.known().FindIntegers(axes) : Dims();
  if (!dims) return to(ReduceAnyAxes(c, axes, keepdim, reduce), x.dtype());
  // Even with nothing to combine, one such as ReduceL1 changes each element.
  if (dims->empty() && (skips || x.dim() == 0))
    return to(reduce(unsqueeze(x, 0), {0}, false), x.dtype());
  return to(reduce(x, dims->empty() ? DimRange(0, x.dim()) : *dims, keepdim), x.dtype());
}

template <bool kIsMax>
Tensor Extremum(const Tensor& x, const Dims& dims, bool keepdim) {
  if (!x.numel().Is(0)) return kIsMax ? amax(x, dims, keepdim) : amin(x, dims, keepdim);
  const auto [least, most] = IsFloating(x.dtype())
                                 ? std::pair<Scalar, Scalar>(-kInfinity, kInfinity)
                                 : internal::Limits(x.dtype());
  return full(sum(x, dims, keepdim).shape(), kIsMax ? least : most, x.dtype());
}

Tensor Floating(const Tensor& x) {
  return IsFloating(x.dtype()) ? Widen(x, x.dtype()) : to(x, DType::kFloat64);
}

Result Position(const Call& c) {
  const int64_t axis = c.integer("axis", 0);
  const bool keepdim = c.flag("keepdims", true), last = c.flag("select_last_index");
  const Tensor x = last ? flip(c[0], axis) : c[0];
  const Tensor position = c.op() == "ArgMax" ? argmax(x, axis, keepdim) : argmin(x, axis, keepdim);
  return last ? x.size(axis) - 1 - position : position;
}

Result Running(const Call& c) {
  const bool is_sum = c.op() == "CumSum", reverse = c.flag("reverse"),
             exclusive = c.flag("exclusive");
  return AlongAxis(c, c[0], c[1], [&](Tensor x, int64_t dim) {
    if (reverse) x = flip(x, dim);
    if (exclusive)
      x = narrow(
          cat({full(Splice(x.shape(), dim, dim + 1, {1}), is_sum ? 0 : 1, x.dtype()), x}, dim), dim,
          0, x.size(dim));
    x = to(is_sum ? cumsum(x, dim) : cumprod(x, dim), x.dtype());
    return reverse ? flip(x, dim) : x;
  });
}

// Before version 13, they work on all the dimensions from `axis` on.
Tensor OverRows(const Call& c, absl::FunctionRef<Tensor(const Tensor&, int64_t)> function) {
  const Tensor& x = c[0];
  const int64_t axis = WrapDim(c.integer("axis", c.version() < 13 ? 1 : -1), x.dim());
  if (c.version() >= 13 || axis == x.dim() - 1) return function(x, axis);
  return reshape(function(flatten(x, axis), axis), x.shape());
}

Result TopK(const Call& c) {
  c.Ignore({"sorted"});
  const auto [values, indices] = topk(c[0], c.has("k") ? c.integer("k") : c.size(1, {}),
                                      c.integer("axis", -1), c.flag("largest", true));
  return {values, indices};
}

Result Unique(const Call& c) {
  const int64_t axis = c.has("axis") ? WrapDim(c.integer("axis"), c[0].dim()) : 0;
  const Tensor x = c.has("axis") ? c[0] : reshape(c[0], {-1});
  const auto [values, inverse, counts] = x.dim() == 1 ? unique(x) : unique_dim(x, axis);
  const Tensor firsts =
      scatter_reduce(full(counts.shape(), x.size(axis)), 0, inverse, arange(x.size(axis)), "amin");
  if (c.flag("sorted", true)) return {values, firsts, inverse, counts};
  const Tensor order = argsort(firsts);
  return {index_select(values, axis, order), index_select(firsts, 0, order),
          index_select(argsort(order), 0, inverse), index_select(counts, 0, order)};
}

const Family kReductions = {
    {"ArgMax ArgMin", Position},
    {"CumProd CumSum", Running},
    {"Hardmax",
     [](const Call& c) -> Result {
       return OverRows(c, [](const Tensor& x, int64_t dim) {
         return to(argmax(x, dim, true) == PositionsAlong(x, dim), x.dtype());
       });
     }},
    {"LogCumSumExp",
     [](const Call& c) -> Result { return logcumsumexp(c[0], c.integer("axis", 0)); }},
    {"LogSoftmax", [](const Call& c) -> Result { return OverRows(c, LogSoftmax); }},
    {"ReduceL1",
     [](const Call& c) -> Result {
       return Reduce(
           c, [](const Tensor& x, const Dims& dims, bool keep) { return sum(abs(x), dims, keep); });
     }},
    {"ReduceL2",
     [](const Call& c) -> Result {
       return Reduce(c, [](const Tensor& x, const Dims& dims, bool keep) {
         return sqrt(sum(square(Floating(x)), dims, keep));
       });
     }},
    {"ReduceLogSum",
     [](const Call& c) -> Result {
       return Reduce(c, [](const Tensor& x, const Dims& dims, bool keep) {
         return log(sum(Floating(x), dims, keep));
       });
     }},
    {"ReduceLogSumExp",
     [](const Call& c) -> Result {
       return Reduce(c, [](const Tensor& x, const Dims& dims, bool keep) {
         return logsumexp(Floating(x), dims, keep);
       });
     }},
    {"ReduceMean",
     [](const Call& c) -> Result {
       return Reduce(c, [](const Tensor& x, const Dims& dims, bool keep) {
         return mean(Floating(x), dims, keep);
       });
     }},
    {"ReduceProd",
     [](const Call& c) -> Result {
       return Reduce(
           c, [](const Tensor& x, const Dims& dims, bool keep) { return prod(x, dims, keep); });
     }},
    {"ReduceSum",
     [](const Call& c) -> Result {
       return Reduce(
           c, [](const Tensor& x, const Dims& dims, bool keep) { return sum(x, dims, keep); });
     }},
    {"ReduceSumSquare",
     [](const Call& c) -> Result {
       return Reduce(c, [](const Tensor& x, const Dims& dims, bool keep) {
         return sum(square(x), dims, keep);
       });
     }},
    {"ReduceMax", [](const Call& c) -> Result { return Reduce(c, Extremum<true>); }},
    {"ReduceMin", [](const Call& c) -> Result { return Reduce(c, Extremum<false>); }},
    {"Softmax",
     [](const Call& c) -> Result {
       return OverRows(c, [](const Tensor& x, int64_t dim) { return softmax(x, dim); });
     }},
    {"TopK", TopK},
    {"Unique", Unique},
};

}  // namespace
}  // namespace isotrace::onnx
