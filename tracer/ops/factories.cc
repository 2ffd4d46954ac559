#include "isotrace/tracer/ops/factories.h"

#include <cmath>
#include <numbers>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/level.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"

namespace isotrace {
namespace {

Tensor Zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }
Tensor Ones(const Shape& shape, DType dtype) { return full(shape, 1, dtype); }

Tensor Eye(const SymInt& rows, const SymInt& columns, DType dtype) {
  return to(unsqueeze(arange(rows), 1) == arange(columns), dtype);
}

// The number as an integer, if it is one.
std::optional<SymInt> AsInteger(const Scalar& number) {
  if (!IsFloating(number.dtype())) return number.integer();
  const double value = number.ToDouble();
  if (!(std::abs(value) < 0x1p53) || value != std::trunc(value)) return std::nullopt;
  return static_cast<int64_t>(value);
}

Tensor IntegerRange(const SymInt& start, const SymInt& end, const SymInt& step) {
  if (!Expect(step > 0 ? end >= start : end <= start))
    Fail("a step of ", step, " never leads from ", start, " to ", end);
  const Tensor index = arange(-((start - end) / step));
  const Tensor scaled = step.Is(1) ? index : index * step;
  return start.Is(0) ? scaled : scaled + start;
}

Tensor RealRange(double start, double end, double step, DType dtype) {
  const double steps = (end - start) / step;
  if (!(steps >= 0 && steps < 0x1p62))
    Fail("a step of ", step, " never leads from ", start, " to ", end);
  const Tensor index = arange(static_cast<int64_t>(std::ceil(steps)), DType::kFloat64);
  return IsInexact(dtype) ? index * step + start : index * std::trunc(step) + std::trunc(start);
}

Tensor Arange(const Scalar& start, const Scalar& end, const Scalar& step, DType dtype) {
  if (dtype == DType::kBool) Fail("it is not defined for bool");
  const std::optional<SymInt> from = AsInteger(start), until = AsInteger(end), by = AsInteger(step);
  if (by && by->Is(0)) Fail("the step is zero");
  return to(from && until && by
                ? IntegerRange(*from, *until, *by)
                : RealRange(start.ToDouble(), end.ToDouble(), step.ToDouble(), dtype),
            dtype);
}

Tensor Linspace(const Scalar& start, const Scalar& end, const SymInt& steps, DType dtype) {
  return to(internal::Between(full({}, start, dtype), full({}, end, dtype), steps), dtype);
}

Tensor HammingWindow(const SymInt& length, bool periodic, double alpha, double beta, DType dtype) {
  ExpectFloating(Type(dtype, {}));
  const Tensor turns = arange(length, DType::kFloat64) / sym_max(length - (periodic ? 0 : 1), 1);
  return to(where(full({}, length) == 1, 1, alpha - beta * cos(turns * (2 * std::numbers::pi))),
            dtype);
}

Tensor Logspace(const Scalar& start, const Scalar& end, const SymInt& steps, double base,
                DType dtype) {
  const auto exponent = [&](const Scalar& x) {
    return IsInexact(dtype) ? x : Scalar(std::trunc(x.ToDouble()));
  };
  return to(pow(base, linspace(exponent(start), exponent(end), steps, DType::kFloat64)), dtype);
}

ISOTRACE_EARLY const CompositeOp kZeros("zeros(SymInt[] size, *, DType dtype)", Zeros);
ISOTRACE_EARLY const CompositeOp kOnes("ones(SymInt[] size, *, DType dtype)", Ones);
ISOTRACE_EARLY const CompositeOp kEye("eye(SymInt n, SymInt m, *, DType dtype)", Eye);
ISOTRACE_EARLY const CompositeOp
    kArangeStep("arange_step(Scalar start, Scalar end, Scalar step, *, DType dtype)", Arange);
ISOTRACE_EARLY const CompositeOp
    kLinspace("linspace(Scalar start, Scalar end, SymInt steps, *, DType dtype)", Linspace);
ISOTRACE_EARLY const CompositeOp kHammingWindow(
    "hamming_window(SymInt window_length, bool periodic, float alpha, float beta, *, DType dtype)",
    HammingWindow);
ISOTRACE_EARLY const CompositeOp kLogspace(
    "logspace(Scalar start, Scalar end, SymInt steps, float base, *, DType dtype)", Logspace);

}  // namespace

Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype, CallSite site) {
  const DType suitable = IsFloating(value.dtype()) ? DType::kFloat32 : value.dtype();
  return Apply(prim::full, shape, value, dtype.value_or(suitable), site);
}

Tensor zeros(const Shape& shape, DType dtype, CallSite site) {
  return Apply(kZeros, shape, dtype, site);
}
Tensor ones(const Shape& shape, DType dtype, CallSite site) {
  return Apply(kOnes, shape, dtype, site);
}
Tensor eye(const SymInt& size, DType dtype, CallSite site) { return eye(size, size, dtype, site); }
Tensor eye(const SymInt& rows, const SymInt& columns, DType dtype, CallSite site) {
  return Apply(kEye, rows, columns, dtype, site);
}

Tensor arange(const SymInt& end, DType dtype, CallSite site) {
  return Apply(prim::arange, end, dtype, site);
}

Tensor arange(const Scalar& start, const Scalar& end, const Scalar& step,
              std::optional<DType> dtype, CallSite site) {
  const bool real =
      IsFloating(start.dtype()) || IsFloating(end.dtype()) || IsFloating(step.dtype());
  return Apply(kArangeStep, start, end, step,
               dtype.value_or(real ? DType::kFloat32 : DType::kInt64), site);
}

Tensor linspace(const Scalar& start, const Scalar& end, const SymInt& steps, DType dtype,
                CallSite site) {
  return Apply(kLinspace, start, end, steps, dtype, site);
}
Tensor hamming_window(const SymInt& length, bool periodic, double alpha, double beta, DType dtype,
                      CallSite site) {
  return Apply(kHammingWindow, length, periodic, alpha, beta, dtype, site);
}
Tensor hann_window(const SymInt& length, bool periodic, DType dtype, CallSite site) {
  return hamming_window(length, periodic, 0.5, 0.5, dtype, site);
}

Tensor full_like(const Operand& x, const Scalar& value) {
  if (!x.defined()) Fail("full_like: the tensor is undefined");
  return full(Revive(x).shape(), value, x.dtype(), x.source());
}

Tensor zeros_like(const Operand& x) { return full_like(x, 0); }
Tensor ones_like(const Operand& x) { return full_like(x, 1); }

Tensor logspace(const Scalar& start, const Scalar& end, const SymInt& steps, double base,
                DType dtype, CallSite site) {
  return Apply(kLogspace, start, end, steps, base, dtype, site);
}

}  // namespace isotrace
