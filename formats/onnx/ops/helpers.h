// Steps that the bindings share. Sizes and axes are often inputs, which only a run may know. So the
// bindings compute with them as tensors, and Known turns what it can into sizes beforehand.
#ifndef ISOTRACE_FORMATS_ONNX_OPS_HELPERS_H_
#define ISOTRACE_FORMATS_ONNX_OPS_HELPERS_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "isotrace/formats/onnx/call.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace::onnx {

using internal::DimRange, internal::ExpandTo, internal::PermuteTo, internal::PositionsAlong,
    internal::ReshapeTo, internal::Splice, internal::Widen;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Fails unless `x` has that rank, or that many dimensions at least.
const Tensor& WithRank(const Tensor& x, int64_t rank);
const Tensor& WithLeastRank(const Tensor& x, int64_t rank);
// The attribute, which must be at least 1 and no more than a window's parameter.
int64_t Positive(const Call& c, std::string_view name, std::optional<int64_t> otherwise = {});

// A vector of i64.
Tensor FromSizes(const Shape& sizes);
// The number of elements of a list of sizes or axes.
int64_t CountOf(const Tensor& list);

// `x` as an operand beside `other`: a plain number, if it is a known one that changes no type.
Tensor Beside(const Call& c, const Tensor& x, const Tensor& other);

// Indices with the negative ones counted from the end, in i64.
Tensor Wrapped(const Call& c, const Tensor& indices, const SymInt& size);

// A vector of bools with one for each of `rank` dimensions, true for those among `axes`.
Tensor AxisMask(const Tensor& axes, int64_t rank);
// `defaults`, which has an element for each dimension, with `values` at `axes` if there are those.
Tensor ForEachAxis(const Call& c, const Tensor& values, const Tensor& axes, const Tensor& defaults);
// The elements of a vector where `mask` is false, of which there are `count`.
Tensor Unmasked(const Tensor& values, const Tensor& mask, int64_t count);
// function(x, dim), which may change the size of that dimension alone.
Tensor AlongAxis(const Call& c, const Tensor& x, const Tensor& axis,
                 absl::FunctionRef<Tensor(const Tensor&, int64_t)> function);

// A vector as [channels, 1, ...], to broadcast against [batch, channels, ...] of that rank.
Tensor ForChannels(const Tensor& x, int64_t rank);

// Accurate also where it is near 0, as the standard requires.
Tensor LogSoftmax(const Tensor& x, int64_t dim);

// Conv, on other operands than the node's own.
Tensor Convolve(const Call& c, const Tensor& x, const Tensor& weight, const Tensor& bias);
// AveragePool, likewise.
Tensor AveragePool(const Call& c, const Tensor& x);

// With the attribute `saturate`, for a float8.
Tensor Convert(const Call& c, const Tensor& x, DType dtype);

}  // namespace isotrace::onnx

#endif  // ISOTRACE_FORMATS_ONNX_OPS_HELPERS_H_
