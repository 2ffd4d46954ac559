// Summaries of samples. ops.h leaves them out.
#ifndef ISOTRACE_TRACER_OPS_STATISTICS_H_
#define ISOTRACE_TRACER_OPS_STATISTICS_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/ops/dim_list.h"

namespace isotrace {

// These three leave NaN out. The median is the lower of the middle elements, with its position.
Tensor nansum(const Operand& x, const DimList& dims = {}, bool keepdim = false);
Tensor nanmean(const Operand& x, const DimList& dims = {}, bool keepdim = false);
std::pair<Tensor, Tensor> nanmedian(const Operand& x, int64_t dim, bool keepdim = false);
// The least of the most frequent values, and its last position.
std::pair<Tensor, Tensor> mode(const Operand& x, int64_t dim = -1, bool keepdim = false);

// A vector `q` adds a first dimension. `interpolation` is "linear", "lower", "higher", "midpoint"
// or "nearest". A row with NaN gives NaN, unless `ignore_nan`.
Tensor quantile(const Operand& x, const Operand& q, int64_t dim, bool keepdim = false,
                std::string_view interpolation = "linear", bool ignore_nan = false);

// Of variables in rows and their observations in columns, each with a frequency and a weight.
Tensor cov(const Operand& x, int64_t correction = 1, const Operand& fweights = {},
           const Operand& aweights = {});
Tensor corrcoef(const Operand& x);

// The edges of `bins` equal bins, by default from the least element to the greatest.
Tensor histogram_bin_edges(const Operand& x, const SymInt& bins, std::optional<double> min = {},
                           std::optional<double> max = {});
// The count, the weight or the density of [..., coordinates] points, in the bins between the rising
// edges of each coordinate. The last bin holds both of its edges.
Tensor histogramdd(const Operand& points, const std::vector<Tensor>& edges,
                   const Operand& weight = {}, bool density = false);

// The "sum", "prod", "mean", "amax" or "amin" of each run along `dim`. `offsets` has the leading
// sizes of `x`, and then where each run starts and the last ends.
Tensor segment_reduce(const Operand& x, std::string_view reduce, const Operand& offsets,
                      int64_t dim = 0, const std::optional<Scalar>& initial = {});

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_STATISTICS_H_
