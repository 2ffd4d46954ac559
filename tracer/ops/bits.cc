#include "isotrace/tracer/ops/bits.h"

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

using enum DType;
using internal::ExponentOf, internal::PowerOfTwo, internal::ResultType;

// Floats of one sign are in the order of their bits.
Tensor NextAfter(const Tensor& from, const Tensor& toward) {
  const DType dtype = internal::FloatingType({from, toward});
  if (IsEmulated(dtype)) Fail("it is not defined for ", dtype);
  const DType integer = ByteSize(dtype) == 2 ? kInt16 : dtype == kFloat32 ? kInt32 : kInt64;
  const Tensor x = to(from, dtype), a = detach(x), b = detach(to(toward, dtype));
  const Tensor step = to(where((a < b) == (a > 0) || a == 0, 1, -1), integer);
  const Tensor next = bitcast(bitcast(where(a == 0, copysign(a, b), a), integer) + step, dtype);
  // The last step changes no finite value, and gives it the derivative of `from`.
  const Tensor result = where(a == b, b, where(isnan(a) || isnan(b), a + b, next));
  return where(isfinite(a), result - (a - x), result);
}

// In two steps, since a power may be out of range where the product is not.
Tensor TimesPowerOfTwo(const Tensor& x, const Tensor& exponent) {
  const Tensor power = clamp(exponent, -2044, 2046), half = floor_divide(power, 2);
  return x * PowerOfTwo(half) * PowerOfTwo(power - half);
}

Tensors Frexp(const Tensor& given) {
  ExpectFloating(given.type());
  const Tensor x = to(given, kFloat64), is_tiny = abs(x) < 0x1p-900;
  const Tensor found = ExponentOf(where(is_tiny, x * 0x1p64, x)) + where(is_tiny, -63, 1);
  const Tensor exponent = where(x == 0 || !isfinite(x), 0, found);
  return {to(TimesPowerOfTwo(x, -exponent), given.dtype()), to(exponent, kInt32)};
}

Tensor Ldexp(const Tensor& x, const Tensor& exponent) {
  if (IsInexact(exponent.dtype())) return x * exp2(exponent);
  const DType dtype = internal::FloatingType({x});
  return to(TimesPowerOfTwo(to(x, PromoteTypes(dtype, kFloat64)), to(exponent, kInt64)), dtype);
}

// Euclid's steps, until every pair is done.
Tensor Gcd(const Tensor& a, const Tensor& b) {
  const DType dtype = ResultType({a, b});
  if (!IsInteger(dtype)) Fail("it needs integers");
  using Pair = std::vector<Tensor>;
  const auto step = [](const Pair& x) -> Pair {
    const Tensor done = x[1] == 0;
    return {where(done, x[0], x[1]), where(done, 0, x[0] % where(done, 1, x[1]))};
  };
  const auto is_unfinished = [](const Pair& x) { return any(x[1] != 0); };
  return abs(While(is_unfinished, step, broadcast_tensors({to(a, dtype), to(b, dtype)}))[0]);
}

Tensor Lcm(const Tensor& a, const Tensor& b) {
  const Tensor divisor = gcd(a, b);
  const DType dtype = divisor.dtype();
  return abs(floor_divide(to(a, dtype), where(divisor == 0, 1, divisor)) * to(b, dtype));
}

// Each bit is the parity of a count.
Tensor Hash(const Tensor& x, const Dims& dims, bool keepdim) {
  if (IsComplex(x.dtype())) Fail("it is not defined for complex numbers");
  const Tensor bits = IsFloating(x.dtype()) ? bitcast(to(x, kFloat64), kInt64) : to(x, kInt64);
  const Dims reduced = ReducedDims(dims, x.dim());
  if (reduced.empty()) return bitcast(bits, kUInt64);
  const auto add_bit = [&](const Tensor& hash, const Tensor& place) {
    const Tensor count = sum(bitwise_right_shift(bits, place) & 1, reduced, keepdim);
    return std::pair(hash | bitwise_left_shift(count & 1, place), std::vector<Tensor>());
  };
  return bitcast(Scan(add_bit, zeros_like(sum(bits, reduced, keepdim)), arange(64)).first, kUInt64);
}

ISOTRACE_EARLY const CompositeOp kNextAfter("iso::nextafter(Tensor self, Tensor other)", NextAfter);
ISOTRACE_EARLY const CompositeOp kFrexp("iso::frexp(Tensor self) -> Tensor[]", Frexp);
ISOTRACE_EARLY const CompositeOp kLdexp("iso::ldexp(Tensor self, Tensor other)", Ldexp);
ISOTRACE_EARLY const CompositeOp kGcd("iso::gcd(Tensor self, Tensor other)", Gcd);
ISOTRACE_EARLY const CompositeOp kLcm("iso::lcm(Tensor self, Tensor other)", Lcm);
ISOTRACE_EARLY const CompositeOp kHash("iso::hash_tensor(Tensor self, int[] dim, bool keepdim)",
                                       Hash);

}  // namespace

Tensor bitcast(const Operand& x, DType dtype) {
  return x.type().is_tensor() && x.dtype() == dtype ? Tensor(x) : Apply(prim::bitcast, x, dtype);
}
Tensor nextafter(const Operand& from, const Operand& toward) {
  return Apply(kNextAfter, from, toward);
}
std::pair<Tensor, Tensor> frexp(const Operand& x) { return internal::ToPair(ApplyAll(kFrexp, x)); }
Tensor ldexp(const Operand& x, const Operand& exponent) { return Apply(kLdexp, x, exponent); }
Tensor gcd(const Operand& a, const Operand& b) { return Apply(kGcd, a, b); }
Tensor lcm(const Operand& a, const Operand& b) { return Apply(kLcm, a, b); }
Tensor hash_tensor(const Operand& x, const DimList& dims, bool keepdim) {
  return Apply(kHash, x, dims, keepdim);
}

}  // namespace isotrace
