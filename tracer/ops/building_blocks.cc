#include "isotrace/tracer/ops/building_blocks.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/bits.h"

namespace isotrace::internal {
namespace {

template <typename T>
std::pair<Scalar, Scalar> LimitsOf() {
  return {std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()};
}

}  // namespace

Shape Splice(Shape shape, int64_t first, int64_t last, const Shape& sizes) {
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + last), sizes.begin(),
               sizes.end());
  return shape;
}

Dims DimRange(int64_t first, int64_t last) {
  Dims dims(last - first);
  std::iota(dims.begin(), dims.end(), first);
  return dims;
}

Tensor ReshapeTo(const Tensor& x, const Shape& shape) {
  return SameShape(x.shape(), shape) ? x : reshape(x, shape);
}

Tensor ExpandTo(const Tensor& x, const Shape& shape) {
  return SameShape(x.shape(), shape) ? x : expand(x, shape);
}

Tensor PermuteTo(const Tensor& x, const Dims& order) {
  return std::ranges::is_sorted(order) ? x : permute(x, order);
}

DType CountingType(const SymInt& count) {
  return count.range().max < (1 << 24) ? DType::kFloat32 : DType::kInt64;
}

Tensor PositionsAlong(const Tensor& x, int64_t dim) {
  Shape shape(x.dim() - WrapDim(dim, x.dim()), 1);
  shape[0] = x.size(dim);
  return ReshapeTo(arange(shape[0]), shape);
}

Operand AtLeastVector(const Operand& x) {
  return x.defined() && x.dim() == 0 ? Operand(reshape(x, {1}), x.source()) : x;
}

Tensor InRankOf(const Operand& x, const Tensor& result) {
  return x.dim() == 0 && result.dim() != 0 ? reshape({result, x.source()}, {}) : result;
}

DType ResultType(const Tensors& operands) {
  OperandTypes types;
  for (const Tensor& operand : operands) {
    if (operand.defined()) types.push_back(operand.type());
  }
  return PromoteOperands(types);
}

DType FloatingType(const Tensors& operands) {
  const DType dtype = ResultType(operands);
  return IsInexact(dtype) ? dtype : DType::kFloat32;
}

Tensor Widen(const Tensor& x, DType dtype) {
  return to(x, IsInexact(dtype) ? PromoteTypes(dtype, DType::kFloat32) : dtype);
}

// Each half counts from its own end, so that both ends are exact.
Tensor Between(const Tensor& start, const Tensor& end, const SymInt& steps) {
  const DType dtype = PromoteTypes(ResultType({start, end}), DType::kFloat64);
  const Tensor first = to(start, dtype), last = to(end, dtype),
               index = arange(steps, DType::kFloat64);
  const Tensor step = (last - first) / sym_max(steps - 1, 1);
  return where(index < sym_max(steps / 2, 1), first + index * step,
               last - (steps - 1 - index) * step);
}

Tensor PowerOfTwo(const Tensor& exponent) {
  return bitcast((to(exponent, DType::kInt64) + 1023) * (int64_t{1} << 52), DType::kFloat64);
}

Tensor ExponentOf(const Tensor& x) {
  return (bitwise_right_shift(bitcast(x, DType::kInt64), 52) & 2047) - 1023;
}

std::pair<Scalar, Scalar> Limits(DType dtype) {
  if (IsFloat8(dtype)) {
    const Float8Format& format = Float8Format::Of(dtype);
    const double greatest = format.ValueOf(format.greatest);
    return {format.is_scale() ? format.ValueOf(0) : -greatest, greatest};
  }
  switch (RealDType(dtype)) {
    case DType::kUInt16:
      return LimitsOf<uint16_t>();
    case DType::kUInt32:
      return LimitsOf<uint32_t>();
    case DType::kUInt64:
      return LimitsOf<uint64_t>();
    case DType::kBool:
      return LimitsOf<bool>();
    case DType::kUInt8:
      return LimitsOf<uint8_t>();
    case DType::kInt8:
      return LimitsOf<int8_t>();
    case DType::kInt16:
      return LimitsOf<int16_t>();
    case DType::kInt32:
      return LimitsOf<int32_t>();
    case DType::kInt64:
      return LimitsOf<int64_t>();
    case DType::kFloat16:
      return {-0x1.ffcp15, 0x1.ffcp15};
    case DType::kBFloat16:
      return {-0x1.fep127, 0x1.fep127};
    case DType::kFloat32:
      return LimitsOf<float>();
    default:
      return LimitsOf<double>();
  }
}

bool IsNumber(const Tensor& x, double value) {
  return x.type().is_number() && x.type().is_static() && x.type().number().ToDouble() == value;
}

}  // namespace isotrace::internal
