// Ops that make tensors from sizes.
#include <cmath>
#include <numbers>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/factory.h"
#include "isotrace/ir/base/emulated.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/special.h"

namespace isotrace::aten {
namespace {

Result Full(const Call& c) {
  const Tensor value = c.tensor("fill_value");
  return Filled(ShapeOf(c), value,
                ResultDType(c, IsInexact(value.dtype()) ? DType::kFloat32 : value.dtype()));
}

// The elements are undefined in PyTorch, and zero here.
Result Empty(const Call& c) {
  c.Ignore({"stride", "physical_layout"});
  return zeros(ShapeOf(c), ResultDType(c));
}

Tensor RealArgument(const Call& c, std::string_view name, int64_t otherwise = 0) {
  return to(c.tensor(name, otherwise), DType::kFloat64);
}

// The length takes arithmetic on floats, so each run reads it as it would from data.
Result ComputedArange(const Call& c) {
  const Tensor start = RealArgument(c, "start"), step = RealArgument(c, "step", 1);
  const SymInt count = item(to(ceil((RealArgument(c, "end") - start) / step), DType::kInt64), {});
  const DType dtype = ResultDType(c);
  const auto term = [&](const Tensor& x) { return IsFloating(dtype) ? x : to(x, DType::kInt64); };
  return to(term(start) + arange(count) * term(step), dtype);
}

Result Arange(const Call& c) {
  for (const std::string_view name : {"start", "end", "step"}) {
    const Type type = c.tensor(name, 0).type();
    const bool whole = type.is_number() &&
                       (!IsFloating(type.dtype()) || std::fmod(type.number().ToDouble(), 1) == 0);
    if (!whole && c.computed({"start", "end", "step"})) return ComputedArange(c);
  }
  const Scalar start = c.scalar("start", 0), end = c.scalar("end"), step = c.scalar("step", 1);
  const bool real =
      IsFloating(start.dtype()) || IsFloating(end.dtype()) || IsFloating(step.dtype());
  const DType dtype = ResultDType(c, real ? DType::kFloat32 : DType::kInt64);
  Tensor steps = arange(start, end, step, dtype);
  if (!real || IsFloating(dtype) || !c.recorded().is_tensor() || c.recorded().Is(steps.type()))
    return steps;
  // Before 2.14, PyTorch cuts off the fractions before it counts the steps.
  return arange(std::trunc(start.ToDouble()), std::trunc(end.ToDouble()),
                std::trunc(step.ToDouble()), dtype);
}

// For a result of integers, linspace cuts off the fractions of the ends first.
Tensor BetweenComputedEnds(const Call& c, bool truncate) {
  const auto end = [&](std::string_view name) {
    if (IsComplex(c.tensor(name).dtype())) return to(c.tensor(name), DType::kComplex128);
    return truncate ? trunc(RealArgument(c, name)) : RealArgument(c, name);
  };
  return internal::Between(end("start"), end("end"), c.size("steps"));
}

// torch.range includes its end.
Result RangeFactory(const Call& c) {
  const double start = c.real("start"), step = c.real("step", 1),
               count = std::floor((c.real("end") - start) / step) + 1;
  if (!(count >= 0 && count < 0x1p62)) Fail("the step does not lead to the end");
  return to(arange(static_cast<int64_t>(count), DType::kFloat64) * step + start, ResultDType(c));
}

// A window, from its value at places that run from -1 to 1.
template <Tensor (*kShape)(const Call&, const Tensor&)>
Result WindowFunction(const Call& c) {
  const SymInt length = c.size("window_length"),
               span = c.boolean("periodic", true) ? length : sym_max(length - 1, 1);
  const Tensor places = arange(length, DType::kFloat64) * 2 / span - 1;
  return to(where(full({}, length) == 1, 1, kShape(c, places)), ResultDType(c));
}
Tensor Bartlett(const Call& /*call*/, const Tensor& x) { return 1 - abs(x); }
Tensor Blackman(const Call& /*call*/, const Tensor& x) {
  return 0.42 + 0.5 * cos(x * std::numbers::pi) + 0.08 * cos(x * (2 * std::numbers::pi));
}
Tensor Kaiser(const Call& c, const Tensor& x) {
  const Tensor beta = full({}, c.real("beta", 12), x.dtype());
  return i0(beta * sqrt(abs(1 - x * x))) / i0(beta);
}

Result Linspace(const Call& c) {
  if (c.computed({"start", "end"}))
    return to(BetweenComputedEnds(c, !IsInexact(ResultDType(c))), ResultDType(c));
  return linspace(c.scalar("start"), c.scalar("end"), c.size("steps"), ResultDType(c));
}

Result Logspace(const Call& c) {
  const double base = c.real("base", 10);
  if (c.computed({"start", "end"}))
    return to(pow(base, BetweenComputedEnds(c, !IsInexact(ResultDType(c)))), ResultDType(c));
  return logspace(c.scalar("start"), c.scalar("end"), c.size("steps"), base, ResultDType(c));
}

const Family kFactories = {
    {"full full_like new_full", Full},
    {"zeros zeros_like new_zeros _efficientzerotensor",
     [](const Call& c) -> Result { return zeros(ShapeOf(c), ResultDType(c)); }},
    {"ones ones_like new_ones",
     [](const Call& c) -> Result { return ones(ShapeOf(c), ResultDType(c)); }},
    {"empty.memory_format empty_like new_empty empty_strided new_empty_strided empty_permuted",
     Empty},
    {"scalar_tensor prims::scalar_tensor",
     [](const Call& c) -> Result { return Filled({}, c.tensor("s"), ResultDType(c)); }},
    {"arange arange.start arange.start_step", Arange},
    {"range range.step", RangeFactory},
    {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor", Linspace},
    {"bartlett_window bartlett_window.periodic", WindowFunction<Bartlett>},
    {"blackman_window blackman_window.periodic", WindowFunction<Blackman>},
    {"kaiser_window kaiser_window.periodic kaiser_window.beta", WindowFunction<Kaiser>},
    {"eye eye.m",
     [](const Call& c) -> Result {
       return eye(c.size("n"), c.size("m", c.size("n")), ResultDType(c));
     }},
    {"hann_window hann_window.periodic",
     [](const Call& c) -> Result {
       return hann_window(c.size("window_length"), c.boolean("periodic", true), ResultDType(c));
     }},
    {"hamming_window hamming_window.periodic hamming_window.periodic_alpha "
     "hamming_window.periodic_alpha_beta",
     [](const Call& c) -> Result {
       return hamming_window(c.size("window_length"), c.boolean("periodic", true),
                             c.real("alpha", 0.54), c.real("beta", 0.46), ResultDType(c));
     }},
    {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor", Logspace},
    {"tril_indices",
     [](const Call& c) -> Result {
       return to(tril_indices(c.size("row"), c.size("col"), c.size("offset", 0)),
                 ResultDType(c, DType::kInt64));
     }},
    {"triu_indices",
     [](const Call& c) -> Result {
       return to(triu_indices(c.size("row"), c.size("col"), c.size("offset", 0)),
                 ResultDType(c, DType::kInt64));
     }},
};

}  // namespace
}  // namespace isotrace::aten
