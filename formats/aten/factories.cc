// Ops that make tensors from sizes, with constant or random elements.
#include <cmath>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// The factories come in three forms: zeros(size), x.new_zeros(size) and zeros_like(x).
Shape ShapeOf(const Call& c) { return c.has("size") ? c.shape("size") : c.tensor("self").shape(); }
DType ResultDType(const Call& c, DType otherwise = DType::kFloat32) {
  if (c.has("self")) otherwise = c.tensor("self").dtype();
  // Without either, it follows the default dtype that PyTorch had during the export.
  if (!c.has("self") && IsFloating(otherwise) && c.recorded().is_tensor() &&
      IsFloating(c.recorded().dtype())) {
    otherwise = c.recorded().dtype();
  }
  return c.dtype("dtype", c.dtype("out", otherwise));
}

// The value may have been read from data, and is then a tensor.
Tensor Filled(const Shape& shape, const Tensor& value, DType dtype) {
  if (value.type().is_number()) return full(shape, value.type().number(), dtype);
  return expand(to(value, dtype), shape);
}

Result Full(const Call& c) {
  const Tensor value = c.tensor("fill_value");
  return Filled(ShapeOf(c), value,
                ResultDType(c, IsFloating(value.dtype()) ? DType::kFloat32 : value.dtype()));
}

// The elements are undefined in PyTorch, and zero here.
Result Empty(const Call& c) {
  c.Ignore({"stride", "physical_layout"});
  return zeros(ShapeOf(c), ResultDType(c));
}

Tensor Real(const Call& c, std::string_view name, int64_t otherwise = 0) {
  return to(c.tensor(name, otherwise), DType::kFloat64);
}

// The length takes arithmetic on floats, so each run reads it as it would from data.
Result ComputedArange(const Call& c) {
  const Tensor start = Real(c, "start"), step = Real(c, "step", 1);
  const SymInt count = item(to(ceil((Real(c, "end") - start) / step), DType::kInt64), {});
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
  return arange(start, end, step, ResultDType(c, real ? DType::kFloat32 : DType::kInt64));
}

Result RandInt(const Call& c) {
  const SymInt low = c.size("low", 0), high = c.size("high");
  const DType dtype = ResultDType(c, DType::kInt64);
  if (!c.computed({"low", "high"}))
    return to(randint(low.value(), high.value(), ShapeOf(c)), dtype);
  if (!Expect(low < high)) Fail("[", low, ", ", high, ") holds no integer");
  return to(to(rand(ShapeOf(c), DType::kFloat64) * (high - low), DType::kInt64) + low, dtype);
}

// In f64. For a result of integers, ATen cuts off the fractions of the ends first.
Tensor BetweenComputedEnds(const Call& c) {
  const auto end = [&](std::string_view name) {
    return IsFloating(ResultDType(c)) ? Real(c, name) : trunc(Real(c, name));
  };
  const SymInt steps = c.size("steps");
  const Tensor first = end("start"), last = end("end"), index = arange(steps, DType::kFloat64);
  return first + (last - first) * index / sym_max(steps - 1, 1);
}

Result Linspace(const Call& c) {
  if (c.computed({"start", "end"})) return to(BetweenComputedEnds(c), ResultDType(c));
  return linspace(c.scalar("start"), c.scalar("end"), c.size("steps"), ResultDType(c));
}

Result Logspace(const Call& c) {
  const double base = c.real("base", 10);
  if (c.computed({"start", "end"})) return to(pow(base, BetweenComputedEnds(c)), ResultDType(c));
  return logspace(c.scalar("start"), c.scalar("end"), c.size("steps"), base, ResultDType(c));
}

Result Bernoulli(const Call& c) {
  const Tensor x = c.tensor("self");
  return to(bernoulli(Filled(x.shape(), c.tensor("p", 0.5), DType::kFloat64)), x.dtype());
}

// The mean and the deviation are numbers or tensors.
Result Normal(const Call& c) {
  const Tensor mean = c.tensor("mean", 0.0);
  const Tensor deviation = c.tensor("std", 1.0);
  const Tensor like =
      c.has("self") || c.has("size") ? zeros(ShapeOf(c), ResultDType(c)) : mean + deviation;
  return randn(like.shape(), like.dtype()) * deviation + mean;
}

Result Uniform(const Call& c) {
  const double from = c.real("from", 0);
  return rand(ShapeOf(c), ResultDType(c)) * (c.real("to", 1) - from) + from;
}

const Family kFactories = {
    {"full full_like new_full", Full},
    {"zeros zeros_like new_zeros",
     [](const Call& c) -> Result { return zeros(ShapeOf(c), ResultDType(c)); }},
    {"ones ones_like new_ones",
     [](const Call& c) -> Result { return ones(ShapeOf(c), ResultDType(c)); }},
    {"empty.memory_format empty_like new_empty empty_strided new_empty_strided empty_permuted",
     Empty},
    {"scalar_tensor prims::scalar_tensor",
     [](const Call& c) -> Result { return Filled({}, c.tensor("s"), ResultDType(c)); }},
    {"arange arange.start arange.start_step arange.start_out", Arange},
    {"linspace", Linspace},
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
    {"rand rand_like", [](const Call& c) -> Result { return rand(ShapeOf(c), ResultDType(c)); }},
    {"randn randn_like", [](const Call& c) -> Result { return randn(ShapeOf(c), ResultDType(c)); }},
    {"randint randint.low randint_like randint_like.low_dtype", RandInt},
    {"randperm",
     [](const Call& c) -> Result {
       return to(randperm(c.size("n")), ResultDType(c, DType::kInt64));
     }},
    {"bernoulli", [](const Call& c) -> Result { return bernoulli(c.tensor("self")); }},
    {"bernoulli.p bernoulli.Tensor bernoulli_.float", Bernoulli},
    {"multinomial",
     [](const Call& c) -> Result {
       return multinomial(c.tensor("self"), c.size("num_samples"), c.boolean("replacement", false));
     }},
    {"normal.Tensor_Tensor normal.Tensor_float normal.float_Tensor normal.float_float "
     "normal_functional normal_",
     Normal},
    {"uniform", Uniform},
    {"exponential",
     [](const Call& c) -> Result {
       return -log1p(-rand(ShapeOf(c), ResultDType(c))) / c.real("lambd", 1);
     }},
    {"logspace", Logspace},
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
