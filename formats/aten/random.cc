// Ops that draw random numbers.
#include <cmath>
#include <limits>
#include <numbers>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/factory.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"

namespace isotrace::aten {
namespace {

Result RandInt(const Call& c) {
  const SymInt low = c.size("low", 0), high = c.size("high");
  const DType dtype = ResultDType(c, DType::kInt64);
  if (!c.computed({"low", "high"}))
    return to(randint(low.value(), high.value(), ShapeOf(c)), dtype);
  if (!Expect(low < high)) Fail("[", low, ", ", high, ") holds no integer");
  return to(to(rand(ShapeOf(c), DType::kFloat64) * (high - low), DType::kInt64) + low, dtype);
}

Result Bernoulli(const Call& c) {
  const Tensor x = c.tensor("self");
  return to(bernoulli(Filled(x.shape(), c.tensor("p", 0.5), DType::kFloat64)), x.dtype());
}

// x + shift, which moves the imaginary part of a complex number too.
Tensor InBothParts(const Tensor& x, const Operand& shift) {
  return IsComplex(x.dtype()) ? view_as_complex(view_as_real(x) + shift) : x + shift;
}

// The mean and the deviation are numbers or tensors.
Result Normal(const Call& c) {
  const Tensor mean = c.tensor("mean", 0.0);
  const Tensor deviation = c.tensor("std", 1.0);
  const Tensor like =
      c.has("self") || c.has("size") ? zeros(ShapeOf(c), ResultDType(c)) : mean + deviation;
  const Tensor spread = randn(like.shape(), like.dtype()) * deviation;
  return c.has("self") ? InBothParts(spread, mean) : spread + mean;
}

Result Uniform(const Call& c) {
  const double from = c.real("from", 0);
  return InBothParts(rand(ShapeOf(c), ResultDType(c)) * (c.real("to", 1) - from), from);
}

// Without an end, it is the last integer before the first that the dtype lacks.
Result RandomIntegers(const Call& c) {
  const DType dtype = ResultDType(c);
  const int64_t digits = dtype == DType::kFloat64   ? 53
                         : dtype == DType::kFloat32 ? 24
                         : dtype == DType::kFloat16 ? 11
                                                    : 8;
  const int64_t last =
      IsFloating(dtype) ? int64_t{1} << digits : internal::Limits(dtype).second.integer().value();
  const int64_t end = c.integer("to", last + (last < std::numeric_limits<int64_t>::max() ? 1 : 0));
  return to(randint(c.integer("from", 0), end, ShapeOf(c)), dtype);
}

// By the inverse of its distribution function.
template <Tensor (*kQuantile)(const Call&, const Tensor&)>
Result Draw(const Call& c) {
  return to(kQuantile(c, rand(ShapeOf(c), DType::kFloat64)), ResultDType(c));
}
Tensor Cauchy(const Call& c, const Tensor& u) {
  return tan((u - 0.5) * std::numbers::pi) * c.real("sigma", 1) + c.real("median", 0);
}
Tensor Geometric(const Call& c, const Tensor& u) {
  return floor(log1p(-u) / std::log1p(-c.real("p"))) + 1;
}

const Family kRandom = {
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
    {"random random.from random.to", RandomIntegers},
    {"cauchy", Draw<Cauchy>},
    {"geometric", Draw<Geometric>},
    {"log_normal",
     [](const Call& c) -> Result {
       return exp(randn(ShapeOf(c), ResultDType(c)) * c.real("std", 2) + c.real("mean", 1));
     }},
    {"poisson", [](const Call& c) -> Result { return poisson(c.tensor("self")); }},
};

}  // namespace
}  // namespace isotrace::aten
