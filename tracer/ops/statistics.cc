#include "isotrace/tracer/ops/statistics.h"

#include <cmath>
#include <limits>
#include <string>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using internal::AtLeastVector, internal::Checked, internal::ExpandTo, internal::Splice,
    internal::ToPair;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor NanSum(const Tensor& x, const Dims& dims, bool keepdim) {
  return sum(IsInexact(x.dtype()) ? where(isnan(x), 0, x) : x, dims, keepdim);
}

Tensor NanMean(const Tensor& x, const Dims& dims, bool keepdim) {
  ExpectInexact(x.type());
  return to(NanSum(internal::Widen(x, x.dtype()), dims, keepdim) / sum(!isnan(x), dims, keepdim),
            x.dtype());
}

// The element of each row that `choose` picks from the sorted rows, and its position.
template <typename Choose>
Tensors FromSorted(const Tensor& x, int64_t dim, bool keepdim, Choose choose) {
  const auto [values, positions] = sort(movedim(AtLeastVector(x), dim, -1));
  if (!Expect(values.size(-1) >= 1)) Fail("dimension ", dim, " is empty");
  const Tensor rank = choose(detach(values));
  Tensors results = {gather(values, -1, rank), gather(positions, -1, rank)};
  for (Tensor& result : results)
    result = keepdim && x.dim() > 0 ? movedim(result, -1, dim) : squeeze(result, -1);
  return results;
}

Tensors NanMedian(const Tensor& x, int64_t dim, bool keepdim) {
  return FromSorted(x, dim, keepdim, [](const Tensor& sorted) {
    return floor_divide(relu(sum(!isnan(sorted), -1, true) - 1), 2);
  });
}

Tensors Mode(const Tensor& x, int64_t dim, bool keepdim) {
  return FromSorted(x, dim, keepdim, [](const Tensor& sorted) {
    const Tensor goes_on =
        to(sorted == roll(sorted, {1}, -1), internal::CountingType(sorted.size(-1)));
    const Tensor repeats = Apply(prim::linear_recurrence, goes_on, goes_on, sorted.dim() - 1);
    return argmax(repeats, -1, true);
  });
}

Tensor Quantile(const Tensor& x, const Tensor& given, int64_t dim, bool keepdim,
                const std::string& interpolation, bool ignore_nan) {
  ExpectFloating(x.type());
  if (given.dim() > 1) Fail("q must be a number or a vector");
  const Tensor sorted = sort(movedim(AtLeastVector(x), dim, -1)).first;
  if (!Expect(sorted.size(-1) >= 1)) Fail("dimension ", dim, " is empty");
  Tensor q = flatten(to(given, nn::Widen(x).dtype()));
  q = Checked(q, q >= 0 && q <= 1, "the q of a quantile must be from 0 to 1");
  // NaN sorts last.
  const Tensor count = sum(!isnan(sorted), -1, true), last = full({}, sorted.size(-1) - 1);
  const Tensor rank = ignore_nan ? q * relu(count - 1) : where(count > last, q * last, last);
  const auto at = [&](const Tensor& place) {
    return gather(sorted, -1, minimum(to(place, DType::kInt64), last));
  };
  Tensor result;
  if (interpolation == "lower") result = at(rank);
  if (interpolation == "higher") result = at(ceil(rank));
  if (interpolation == "nearest") result = at(round(rank));
  if (interpolation == "midpoint") result = lerp(at(rank), at(ceil(rank)), 0.5);
  if (interpolation == "linear")
    result = to(lerp(at(rank), at(ceil(rank)), rank - floor(rank)), x.dtype());
  if (!result.defined()) Fail("there is no interpolation named '", interpolation, "'");
  if (keepdim && x.dim() > 0) result = unsqueeze(result, WrapDim(dim, x.dim()));
  return given.dim() == 0 ? squeeze(result, -1) : movedim(result, -1, 0);
}

Tensor Cov(const Tensor& given, int64_t correction, const Tensor& fweights,
           const Tensor& aweights) {
  if (given.dim() > 2) Fail("it needs at most 2 dimensions");
  const DType dtype = internal::FloatingType({given});
  const Tensor x = internal::Widen(given.dim() < 2 ? unsqueeze(flatten(given), 0) : given, dtype);
  Tensor weights = ones({x.size(1)}, RealDType(x.dtype()));
  for (const Tensor& factor : {fweights, aweights}) {
    nn::ExpectShapeIfGiven(factor, weights.shape(),
                           "the shapes of the weights and the observations");
    if (factor.defined()) weights *= to(factor, weights.dtype());
  }
  const Tensor total = sum(weights), centred = x - sum(x * weights, 1, true) / total;
  const Tensor unit = aweights.defined() ? sum(weights * aweights) / total : ones_like(total);
  const Tensor matrix =
      matmul(centred * weights, adjoint(centred)) / relu(total - unit * correction);
  return squeeze(to(matrix, dtype));
}

Tensor Corrcoef(const Tensor& x) {
  const Tensor matrix = cov(x);
  if (matrix.dim() == 0) return matrix / matrix;
  const Tensor spread = sqrt(real(diagonal(matrix))),
               ratio = matrix / unsqueeze(spread, 1) / spread;
  if (!IsComplex(ratio.dtype())) return clamp(ratio, -1, 1);
  return view_as_complex(clamp(view_as_real(ratio), -1, 1));
}

Tensor BinEdges(const Tensor& x, const SymInt& bins, std::optional<double> min,
                std::optional<double> max) {
  ExpectFloating(x.type());
  if (!Expect(bins >= 1)) Fail("the number of bins must be positive, not ", bins);
  const bool is_empty = (!min || !max) && !Expect(x.numel() >= 1);
  const Tensor low = min || is_empty ? full({}, min.value_or(0), x.dtype()) : amin(detach(x));
  const Tensor high = max || is_empty ? full({}, max.value_or(1), x.dtype()) : amax(detach(x));
  const Tensor margin =
      Checked(to(low == high, x.dtype()) * 0.5, isfinite(low) && isfinite(high) && low <= high,
              "the range of a histogram must be finite, and not fall");
  return to(internal::Between(low - margin, high + margin, bins + 1), x.dtype());
}

Tensor Histogram(const Tensor& points, const std::vector<Tensor>& edges, const Tensor& weight,
                 bool density) {
  ExpectFloating(points.type());
  if (points.dim() == 0 || edges.empty() || !Expect(points.size(-1) == edges.size()))
    Fail("it needs edges for each coordinate of the points");
  Shape bins;
  Tensor place = Tensor::Number(0), inside = Tensor::Number(true),
         volumes = ones({}, DType::kFloat64);
  for (const Tensor& line : edges) {
    if (line.dim() != 1 || !Expect(line.size(0) >= 2))
      Fail("the edges must be vectors of at least 2");
    const Tensor x = flatten(select(detach(points), -1, bins.size()));
    bins.push_back(line.size(0) - 1);
    inside = inside && x >= select(line, 0, 0) && x <= select(line, 0, -1);
    place = place * bins.back() + clamp(searchsorted(line, x, true) - 1, 0, bins.back() - 1);
    volumes = unsqueeze(volumes, -1) * diff(line);
  }
  // In f32 a count would stop at 2^24.
  const Tensor shares =
      to(weight.defined() ? where(inside, flatten(weight), 0) : inside, DType::kFloat64);
  const Tensor counts =
      reshape(index_add(zeros({NumElements(bins)}, DType::kFloat64), 0, place, shares), bins);
  return to(density ? counts / sum(counts) / volumes : counts, points.dtype());
}

Tensor SegmentReduce(const Tensor& x, const std::string& reduce, const Tensor& given, int64_t dim,
                     const std::optional<Scalar>& initial) {
  ExpectFloating(x.type());
  dim = WrapDim(dim, x.dim());
  if (!IsInteger(given.dtype()) || given.dim() != dim + 1 || !Expect(given.size(-1) >= 1))
    Fail("the offsets must be integers, with a last dimension for `dim`");
  const Shape rows = Splice(x.shape(), dim + 1, x.dim(), {});
  Tensor offsets = to(given, DType::kInt64);
  const Tensor lengths = diff(offsets);
  offsets = Checked(offsets, all(lengths >= 0) && offsets >= 0 && offsets <= x.size(dim),
                    "the segments must lie within the data, and have no negative length");
  // What is before the first segment or after the last goes to one more at each end.
  const Tensor segment = searchsorted(offsets, ExpandTo(arange(x.size(dim)), rows), true);
  const double neutral = reduce == "prod"   ? 1
                         : reduce == "amax" ? -nn::kInfinity
                         : reduce == "amin" ? nn::kInfinity
                                            : 0;
  const Tensor wide = nn::Widen(x), start = full(nn::Resized(x, dim, given.size(-1) + 1),
                                                 initial.value_or(neutral), wide.dtype());
  const Tensor all =
      scatter_reduce(start, dim, ExpandTo(nn::Trailed(segment, x.dim() - 1 - dim), x.shape()), wide,
                     reduce == "mean" ? "sum" : reduce);
  Tensor result = narrow(all, dim, 1, given.size(-1) - 1);
  if (reduce == "mean") {
    const Tensor counts = nn::Trailed(lengths, x.dim() - 1 - dim);
    result = result / maximum(counts, 1);
    if (!initial) result = where(counts == 0, kNan, result);
  }
  return to(result, x.dtype());
}

ISOTRACE_EARLY const CompositeOp kNanSum("iso::nansum(Tensor self, int[] dim, bool keepdim)",
                                         NanSum);
ISOTRACE_EARLY const CompositeOp kNanMean("iso::nanmean(Tensor self, int[] dim, bool keepdim)",
                                          NanMean);
ISOTRACE_EARLY const CompositeOp
    kNanMedian("iso::nanmedian(Tensor self, int dim, bool keepdim) -> Tensor[]", NanMedian);
ISOTRACE_EARLY const CompositeOp kMode("iso::mode(Tensor self, int dim, bool keepdim) -> Tensor[]",
                                       Mode);
ISOTRACE_EARLY const CompositeOp kQuantile(
    "iso::quantile(Tensor self, Tensor q, int dim, bool keepdim, *, str interpolation, bool "
    "ignore_nan)",
    Quantile);
ISOTRACE_EARLY const CompositeOp
    kCov("iso::cov(Tensor self, int correction, Tensor? fweights, Tensor? aweights)", Cov);
ISOTRACE_EARLY const CompositeOp kCorrcoef("iso::corrcoef(Tensor self)", Corrcoef);
ISOTRACE_EARLY const CompositeOp kBinEdges(
    "iso::histogram_bin_edges(Tensor self, SymInt bins, float? min, float? max)", BinEdges);
ISOTRACE_EARLY const CompositeOp kHistogram(
    "iso::histogramdd(Tensor self, Tensor[] bins, Tensor? weight, bool density)", Histogram);
ISOTRACE_EARLY const CompositeOp kSegmentReduce(
    "iso::segment_reduce(Tensor data, str reduce, Tensor offsets, int dim, Scalar? initial)",
    SegmentReduce);

}  // namespace

Tensor nansum(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kNanSum, x, dims, keepdim);
}
Tensor nanmean(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kNanMean, x, dims, keepdim);
}
std::pair<Tensor, Tensor> nanmedian(const Operand& x, int64_t dim, bool keepdim) {
  return ToPair(ApplyAll(kNanMedian, x, dim, keepdim));
}
std::pair<Tensor, Tensor> mode(const Operand& x, int64_t dim, bool keepdim) {
  return ToPair(ApplyAll(kMode, x, dim, keepdim));
}
Tensor quantile(const Operand& x, const Operand& q, int64_t dim, bool keepdim,
                std::string_view interpolation, bool ignore_nan) {
  return Apply(kQuantile, x, q, dim, keepdim, std::string(interpolation), ignore_nan);
}
Tensor cov(const Operand& x, int64_t correction, const Operand& fweights, const Operand& aweights) {
  return Apply(kCov, x, correction, fweights, aweights);
}
Tensor corrcoef(const Operand& x) { return Apply(kCorrcoef, x); }
Tensor histogram_bin_edges(const Operand& x, const SymInt& bins, std::optional<double> min,
                           std::optional<double> max) {
  return Apply(kBinEdges, x, bins, min, max);
}
Tensor histogramdd(const Operand& points, const std::vector<Tensor>& edges, const Operand& weight,
                   bool density) {
  return Apply(kHistogram, points, edges, weight, density);
}
Tensor segment_reduce(const Operand& x, std::string_view reduce, const Operand& offsets,
                      int64_t dim, const std::optional<Scalar>& initial) {
  return Apply(kSegmentReduce, x, std::string(reduce), offsets, dim, initial);
}

}  // namespace isotrace
