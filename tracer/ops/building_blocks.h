// Steps that the definitions of ops share. None adds an op that would change nothing.
#ifndef ISOTRACE_TRACER_OPS_BUILDING_BLOCKS_H_
#define ISOTRACE_TRACER_OPS_BUILDING_BLOCKS_H_

#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "isotrace/tracer/op_call.h"

namespace isotrace::internal {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// `shape` with its dimensions in [first, last) replaced by `sizes`.
Shape Splice(Shape shape, int64_t first, int64_t last, const Shape& sizes);
// first, first + 1, ..., last - 1.
Dims DimRange(int64_t first, int64_t last);

Tensor ReshapeTo(const Tensor& x, const Shape& shape);
Tensor ExpandTo(const Tensor& x, const Shape& shape);
Tensor PermuteTo(const Tensor& x, const Dims& order);
// 0, 1, ... along `dim`, shaped to broadcast against `x`.
Tensor PositionsAlong(const Tensor& x, int64_t dim);

// An op that works along a dimension takes a tensor of rank 0 for a vector of one, as in ATen.
// These give that vector, and the result in the rank that the operand `x` had.
Operand AtLeastVector(const Operand& x);
Tensor InRankOf(const Operand& x, const Tensor& result);

// The dtype that the defined operands promote to, and the same but f32 for integers and bools.
DType ResultType(const Tensors& operands);
DType FloatingType(const Tensors& operands);
// `x` in `dtype`, but in f32 for a 16-bit float, so that several steps round only once.
Tensor Widen(const Tensor& x, DType dtype);
// The quickest dtype that holds every integer up to `count` in magnitude.
DType CountingType(const SymInt& count);
// `steps` evenly spaced values in f64 or c128, from and to those of rank 0.
Tensor Between(const Tensor& start, const Tensor& end, const SymInt& steps);
// 2 to the power of integers from -1022 to 1023, exactly, in f64.
Tensor PowerOfTwo(const Tensor& exponent);
// The exponent in the bits of an f64: -1023 for 0 and subnormals, and 1024 unless it is finite.
Tensor ExponentOf(const Tensor& x);
// The least and the greatest finite value.
std::pair<Scalar, Scalar> Limits(DType dtype);
// Whether `x` is a plain number with that value.
bool IsNumber(const Tensor& x, double value);

// `x`, but computing it fails with `message` unless all of `valid`, which broadcasts to it, holds.
Tensor Checked(const Tensor& x, const Tensor& valid, std::string_view message);

inline std::vector<Tensor> ToList(const Tensors& tensors) {
  return {tensors.begin(), tensors.end()};
}
inline std::pair<Tensor, Tensor> ToPair(const Tensors& tensors) { return {tensors[0], tensors[1]}; }
inline std::tuple<Tensor, Tensor, Tensor> ToTriple(const Tensors& tensors) {
  return {tensors[0], tensors[1], tensors[2]};
}

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_OPS_BUILDING_BLOCKS_H_
