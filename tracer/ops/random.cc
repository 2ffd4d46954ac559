#include "isotrace/tracer/ops/random.h"

#include <numbers>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/building_blocks.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/special.h"

namespace isotrace {
namespace {

using internal::Checked;

constexpr CompositeTraits kDraws = {.has_effect = true};

Tensor Uniform(const Tensor& key, const Shape& shape, DType dtype) {
  if (!IsComplex(dtype)) return Apply(prim::uniform, key, shape, dtype);
  Shape pairs = shape;
  pairs.push_back(2);
  return view_as_complex(Uniform(key, pairs, RealDType(dtype)));
}

ISOTRACE_EARLY const CompositeOp kRand(
    "rand(SymInt[] size, *, DType dtype)",
    [](const Shape& shape, DType dtype) { return Uniform(Apply(prim::next_key), shape, dtype); },
    kDraws);

// The Box-Muller transform, in at least float32 so that the tails survive.
ISOTRACE_EARLY const CompositeOp kRandn(
    "randn(SymInt[] size, *, DType dtype)",
    [](const Shape& shape, DType dtype) {
      ExpectInexact(Type(dtype, {}));
      const DType wide = PromoteTypes(RealDType(dtype), DType::kFloat32);
      const Tensor key = Apply(prim::next_key);
      const Tensor radius = sqrt(-2 * log1p(-Uniform(key, shape, wide)));
      const Tensor turns = Uniform(Apply(prim::fold_in, key, Operand(1)), shape, wide);
      if (IsComplex(dtype))
        return to(polar(radius / std::numbers::sqrt2, 2 * std::numbers::pi * turns), dtype);
      return to(radius * cos(2 * std::numbers::pi * turns), dtype);
    },
    kDraws);

ISOTRACE_EARLY const CompositeOp kRandint(
    "randint(int low, int high, SymInt[] size)",
    [](int64_t low, int64_t high, const Shape& shape) {
      const SymInt count = SymInt(high) - low;
      if (count < 1 || count > (int64_t{1} << 53))
        Fail("[", low, ", ", high, ") must hold from 1 to 2^53 integers");
      return to(rand(shape, DType::kFloat64) * count, DType::kInt64) + low;
    },
    kDraws);

Tensor Randperm(const SymInt& n) { return argsort(rand({n}, DType::kFloat64)); }

Tensor Bernoulli(const Tensor& p) {
  ExpectFloating(p.type());
  return to(rand(p.shape(), PromoteTypes(p.dtype(), DType::kFloat32)) < p, p.dtype());
}

Tensor Draws(const Tensor& weights, const SymInt& count, bool replacement) {
  if (!replacement) {
    // A race in which each position waits an exponential time, at a rate of its weight.
    const Tensor waits = -log1p(-rand(weights.shape(), DType::kFloat64)) / abs(weights);
    return topk(waits, count, -1, /*largest=*/false).second;
  }
  Shape shape = weights.shape();
  shape.back() = count;
  const Tensor totals = cumsum(weights, -1), total = narrow(totals, -1, -1, 1);
  return searchsorted(totals, (1 - rand(shape, DType::kFloat64)) * total);
}

Tensor Multinomial(const Tensor& given, const SymInt& count, bool replacement) {
  ExpectFloating(given.type());
  if (given.dim() != 1 && given.dim() != 2) Fail("the weights need 1 or 2 dimensions");
  Tensor weights = to(detach(given), DType::kFloat64);
  weights = Checked(weights, weights >= 0 && isfinite(sum(weights, -1, true)),
                    "the weights of multinomial must be finite, and not negative or NaN");
  const SymInt needed = replacement ? sym_min(count, 1) : count;
  weights = Checked(weights, sum(weights > 0, -1, true) >= needed,
                    "a row of the weights of multinomial has too few above 0: it needs one, or "
                    "without replacement one for each sample");
  return Draws(weights, count, replacement);
}

// Bisects for the first count whose cumulative probability reaches a uniform number.
Tensor Poisson(const Tensor& given) {
  ExpectFloating(given.type());
  Tensor rate = to(detach(given), DType::kFloat64);
  rate = Checked(rate, rate >= 0 && rate <= 0x1p50, "the rates of poisson must be from 0 to 2^50");
  const Tensor level = rand(rate.shape(), DType::kFloat64), margin = sqrt(rate) * 10 + 30;
  using Ends = std::vector<Tensor>;
  const auto halve = [&](const Ends& ends) -> Ends {
    const Tensor middle = floor((ends[0] + ends[1]) / 2);
    const Tensor reaches = igammac(middle + 1, rate) > level || ends[0] == ends[1];
    return {where(reaches, ends[0], middle + 1), where(reaches, middle, ends[1])};
  };
  const Ends widest = {relu(floor(rate - margin)), ceil(rate + margin)};
  return to(While([](const Ends& ends) { return any(ends[0] < ends[1]); }, halve, widest)[0],
            given.dtype());
}

ISOTRACE_EARLY const CompositeOp kPoisson("iso::poisson(Tensor self)", Poisson, kDraws);
ISOTRACE_EARLY const CompositeOp kRandperm("randperm(SymInt n)", Randperm, kDraws);
ISOTRACE_EARLY const CompositeOp kBernoulli("bernoulli(Tensor self)", Bernoulli, kDraws);
ISOTRACE_EARLY const CompositeOp kMultinomial(
    "multinomial(Tensor self, SymInt num_samples, bool replacement)", Multinomial, kDraws);

}  // namespace

Tensor rand(const Shape& shape, DType dtype, CallSite site) {
  return Apply(kRand, shape, dtype, site);
}
Tensor randn(const Shape& shape, DType dtype, CallSite site) {
  return Apply(kRandn, shape, dtype, site);
}
Tensor randint(int64_t low, int64_t high, const Shape& shape, CallSite site) {
  return Apply(kRandint, low, high, shape, site);
}
Tensor randperm(const SymInt& n, CallSite site) { return Apply(kRandperm, n, site); }
Tensor bernoulli(const Operand& probabilities) { return Apply(kBernoulli, probabilities); }
Tensor poisson(const Operand& rates) { return Apply(kPoisson, rates); }
Tensor multinomial(const Operand& weights, const SymInt& num_samples, bool replacement) {
  return Apply(kMultinomial, weights, num_samples, replacement);
}

}  // namespace isotrace
