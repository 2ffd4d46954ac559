#include <numbers>
#include <string>
#include <string_view>
#include <utility>

#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/special.h"
#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::pi, std::numbers::sqrt2;

// y = f(x) or y = f(a, x).
struct SpecialPoint {
  Tensor a, x, y;
};
using P = const SpecialPoint&;

// y / x for an odd function whose slope at 0 is a half.
Tensor OverX(P p) { return where(p.x == 0, 0.5, p.y / where(p.x == 0, 1, p.x)); }
Tensor GammaDensity(P p) { return exp(xlogy(p.a - 1, p.x) - p.x - lgamma(p.a)); }

constexpr std::pair<std::string_view, Tensor (*)(P)> kSlopes[] = {
    {"lgamma", [](P p) { return digamma(p.x); }},
    {"erfc", [](P p) { return exp(-p.x * p.x) * (-2 * inv_sqrtpi); }},
    {"erfcx", [](P p) { return (p.x * p.y - inv_sqrtpi) * 2; }},
    {"erfinv", [](P p) { return exp(p.y * p.y) / (2 * inv_sqrtpi); }},
    {"ndtri", [](P p) { return exp(p.y * p.y * 0.5) * (sqrt2 * pi * inv_sqrtpi); }},
    {"i0", [](P p) { return i1(p.x); }},
    {"i0e", [](P p) { return i1e(p.x) - sign(p.x) * p.y; }},
    {"i1", [](P p) { return i0(p.x) - OverX(p); }},
    {"i1e", [](P p) { return i0e(p.x) - OverX(p) - sign(p.x) * p.y; }},
    {"k0", [](P p) { return -modified_bessel_k1(p.x); }},
    {"k0e", [](P p) { return p.y - scaled_modified_bessel_k1(p.x); }},
    {"k1", [](P p) { return -modified_bessel_k0(p.x) - p.y / p.x; }},
    {"k1e", [](P p) { return p.y - scaled_modified_bessel_k0(p.x) - p.y / p.x; }},
    {"j0", [](P p) { return -bessel_j1(p.x); }},
    {"j1", [](P p) { return bessel_j0(p.x) - OverX(p); }},
    {"y0", [](P p) { return -bessel_y1(p.x); }},
    {"y1", [](P p) { return bessel_y0(p.x) - p.y / p.x; }},
    {"airy_ai", [](P p) { return Apply(prim::special, p.x, "airy_ai_prime"); }},
    {"airy_ai_prime", [](P p) { return p.x * airy_ai(p.x); }},
    {"polygamma", [](P p) { return Apply(prim::special, p.a + 1, p.x, "polygamma"); }},
    {"zeta", [](P p) { return -p.a * zeta(p.a + 1, p.x); }},
    {"igamma", GammaDensity},
    {"igammac", [](P p) { return -GammaDensity(p); }},
};

// Undefined for 0.
Tensor Slope(const FinishedCall& c, size_t operand) {
  const std::string& function = c.attr("function").string();
  const Tensors& inputs = c.call.inputs;
  if (inputs.size() == 3) {
    const Tensor times = inputs[2].type().is_number() && IsInteger(inputs[2].dtype())
                             ? Tensor::Number(inputs[2].type().number().integer() + 1)
                             : inputs[2] + 1;
    return operand == 0 ? Dispatch(c.call.With({inputs[0], inputs[1], times}))[0] : Tensor();
  }
  const DType dtype = c.result().dtype();
  for (const auto& [name, slope] : kSlopes) {
    if (name == function && operand + 1 == inputs.size())
      return slope({to(inputs[0], dtype), to(inputs.back(), dtype), c.result()});
  }
  FailWith(absl::StatusCode::kUnimplemented, function,
           " has no derivative in its first operand. Use StopGradient on that");
}

}  // namespace

void AddSpecialDerivatives(RuleTable& table) {
  const auto scaled = [](const FinishedCall& c, size_t operand, const Tensor& t) {
    const Tensor slope = Slope(c, operand);
    return slope.defined() ? t * slope : slope;
  };
  table[&prim::special].vjp = [scaled](const VjpCall& c) {
    return ForNeeded(c, [&](size_t i) { return scaled(c, i, c.cotangent()); });
  };
  table[&prim::special].jvp = [scaled](const JvpCall& c) {
    Tensor total;
    for (size_t i = 0; i < c.tangents.size(); ++i) {
      if (c.tangents[i].defined()) total = Accumulate(total, scaled(c, i, c.tangents[i]));
    }
    return Tensors{total};
  };
}

}  // namespace isotrace::transforms
