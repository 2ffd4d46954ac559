// Float8 and the wide unsigned integers are stored as bits, and computed in a wider dtype.
#include "isotrace/tracer/ops/emulation.h"

#include <algorithm>
#include <limits>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/dispatch/emulation.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/bits.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace::internal {
namespace {

using enum DType;

constexpr int64_t kTopBit = std::numeric_limits<int64_t>::min();

bool IsAnyOf(const Op& op, std::initializer_list<const Op*> ops) {
  return std::ranges::count(ops, &op) > 0;
}

// The ordinary dtype of the same size.
DType BitsOf(DType dtype) {
  return IsFloat8(dtype) ? kUInt8 : dtype == kUInt16 ? kInt16 : dtype == kUInt32 ? kInt32 : kInt64;
}

// The ordinary dtype that holds every value, or for u64 the same bits.
DType WideOf(DType dtype) {
  if (!IsEmulated(dtype)) return dtype;
  return IsFloat8(dtype) ? kFloat32 : dtype == kUInt16 ? kInt32 : kInt64;
}

// The value of each byte.
Tensor ValuesOf(const Float8Format& format) {
  using Limits = std::numeric_limits<double>;
  const Tensor bits = arange(256), code = bits & 127;
  if (format.is_scale())
    return where(bits == format.nan, Limits::quiet_NaN(), PowerOfTwo(bits - format.bias));
  const int unit = 1 << format.mantissa_bits;
  const Tensor exponent = maximum(floor_divide(code, unit), 1);
  Tensor size =
      (code - (exponent - 1) * unit) * PowerOfTwo(exponent - format.bias - format.mantissa_bits);
  size = where(code > format.greatest || bits == format.nan, Limits::quiet_NaN(), size);
  if (format.has_infinity()) size = where(code == format.overflow, Limits::infinity(), size);
  return where(bits > 127, -size, size);
}

// It rounds to nearest, and a tie to even, by way of f32 as ATen does.
Tensor BytesOf(const Tensor& given, const Float8Format& format) {
  const Tensor x = to(to(given, kFloat32), kFloat64);
  const int least = format.is_scale() ? -format.bias : 1 - format.bias;
  const Tensor size = where(abs(x) < 0x1p200, abs(x), 0x1p200);
  const Tensor exponent = maximum(ExponentOf(size), least);
  const Tensor units = to(round(size * PowerOfTwo(format.mantissa_bits - exponent)), kInt64);
  Tensor code = (exponent - least) * (1 << format.mantissa_bits) + units;
  if (format.is_scale()) code = maximum(code - 1, 0);
  code = where(isnan(x), format.nan, where(code > format.greatest, format.overflow, code));
  if (format.is_scale()) return to(code, kUInt8);
  const Tensor is_negative = format.nan == 128 ? signbit(x) && code != 0 : signbit(x);
  return to(where(is_negative, code | 128, code), kUInt8);
}

Tensor Widened(const Tensor& x) {
  const DType dtype = x.dtype();
  if (!IsEmulated(dtype)) return x;
  const Tensor bits = to(bitcast(x, BitsOf(dtype)), IsFloat8(dtype) ? kInt32 : WideOf(dtype));
  if (IsFloat8(dtype)) {
    const Tensor values = to(ValuesOf(Float8Format::Of(dtype)), kFloat32);
    return reshape(index_select(values, 0, flatten(bits)), x.shape());
  }
  return dtype == kUInt64 ? bits : bits & Limits(dtype).second;
}

Tensor Converted(const Tensor& given, DType dtype) {
  if (given.type().is_tensor() && given.dtype() == dtype) return given;
  Tensor x = Widened(given);
  if (given.dtype() == kUInt64 && IsFloating(dtype))
    x = to(bitwise_right_shift(x, 32) & 0xffffffff, kFloat64) * 0x1p32 + (x & 0xffffffff);
  if (!IsEmulated(dtype)) return to(x, dtype);
  if (IsFloat8(dtype)) return bitcast(BytesOf(x, Float8Format::Of(dtype)), dtype);
  if (dtype == kUInt64 && IsFloating(x.dtype())) {
    x = to(x, kFloat64);
    x = where(x >= 0x1p63, x - 0x1p64, x);
  }
  return bitcast(to(x, BitsOf(dtype)), dtype);
}

bool OnlyMoves(const Op& op) {
  return op.traits().view ||
         IsAnyOf(op, {&prim::cat, &prim::flip, &prim::slice_scatter, &prim::where, &prim::gather,
                      &prim::scatter, &prim::index_select, &prim::index_copy});
}

bool Orders(const OpCall& call) {
  return IsAnyOf(call.op, {&prim::lt, &prim::le, &prim::gt, &prim::ge, &prim::maximum,
                           &prim::minimum, &prim::amax, &prim::amin, &prim::argmax, &prim::argmin,
                           &prim::argtopk, &prim::partial_sort}) ||
         (call.op == prim::scatter_combine && call.attr("reduce").string() != "prod");
}

// The same call on wider operands, or on their bits if it only moves them.
Tensors EmulateNarrow(const OpCall& call, const Types& types) {
  if (call.op == prim::to) return {Converted(call.inputs[0], types[0].dtype())};
  const DType dtype = call.op.is_pointwise()
                          ? ComputeType({call.op, call.input_types(), call.attrs})
                      : call.op == prim::cat || call.op.FindAttr("dtype") ? types[0].dtype()
                                                                          : call.inputs[0].dtype();
  const bool moves = IsEmulated(dtype) && OnlyMoves(call.op);
  // With their top bits flipped, unsigned integers are in the order of signed ones.
  const bool flips = dtype == kUInt64 && Orders(call);
  OpCall wide = call;
  for (size_t i = 0; i < call.inputs.size() && call.op != prim::uniform; ++i) {
    if (IsSelector(call, i)) continue;
    Tensor& x = wide.inputs[i];
    if (x.type().is_number() && IsFloating(dtype) && !moves) continue;
    x = Converted(x, dtype);
    x = moves ? bitcast(x, BitsOf(dtype)) : flips ? Widened(x) ^ kTopBit : Widened(x);
    if (dtype == kUInt64 && IsAnyOf(call.op, {&prim::floor_divide, &prim::remainder}))
      x = Checked(x, x >= 0, "u64 can be divided only below 2^63");
  }
  if (call.op.FindAttr("dtype")) wide.attr("dtype") = WideOf(dtype);
  if (dtype == kUInt64 && IsAnyOf(call.op, {&prim::abs, &prim::sign, &prim::signbit})) {
    const Tensor& x = wide.inputs[0];
    return {Converted(call.op == prim::abs    ? x
                      : call.op == prim::sign ? x != 0
                                              : x != x,
                      types[0].dtype())};
  }
  Tensors results = Dispatch(wide);
  for (size_t i = 0; i < results.size(); ++i) {
    if (flips && types[i].dtype() == dtype) results[i] = results[i] ^ kTopBit;
    results[i] = moves ? bitcast(results[i], dtype) : Converted(results[i], types[i].dtype());
  }
  return results;
}

Tensors Emulate(const OpCall& call) {
  const Types types = call.Infer();
  return IsEmulatedComplex(call) ? Tensors{EmulateComplex(call, types[0])}
                                 : EmulateNarrow(call, types);
}

struct Registration {
  Registration() { SetEmulator(Emulate); }
};
ISOTRACE_EARLY const Registration kRegistration;

}  // namespace

bool IsSelector(const OpCall& call, size_t operand) {
  const auto is_index = [](const Param& param) { return param.name == "index"; };
  return call.op == prim::where ? operand == 0
                                : operand == 1 && std::ranges::any_of(call.op.params(), is_index);
}

}  // namespace isotrace::internal
