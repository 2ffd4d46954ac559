// Finds activations that a model spells out, so that they cost one instruction or join an epilogue.
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <string>

#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/runtime/passes/patterns.h"
#include "isotrace/runtime/passes/rewriter.h"

namespace isotrace::runtime {
namespace {

// Coefficients in rising order.
using Cubic = std::array<double, 4>;

// As near as a constant that was rounded to f32 is.
bool IsClose(double a, double b) { return std::abs(a - b) <= 2e-7 * std::abs(b); }

std::optional<Cubic> Times(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

// `node` as a polynomial in `x`, however its terms are grouped.
std::optional<Cubic> PolynomialOf(const Node& node, const Node& x, int depth = 6) {
  if (&node == &x) return Cubic{0, 1};
  if (const std::optional<double> number = NumberOf(node)) return Cubic{*number};
  if (depth == 0 || !node.is_call() || node.inputs().size() != 2) return std::nullopt;
  std::optional<Cubic> a = PolynomialOf(*node.input(0), x, depth - 1);
  const std::optional<Cubic> b = a ? PolynomialOf(*node.input(1), x, depth - 1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (node.Calls(prim::mul)) return Times(*a, *b);
  if (node.Calls(prim::div) && NumberOf(*node.input(1))) return Times(*a, {1 / (*b)[0]});
  if (node.Calls(prim::pow) && node.input(0) == &x && IsNumber(*node.input(1), 3)) {
    return Cubic{0, 0, 0, 1};
  }
  if (!node.Calls(prim::add)) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

// Whether `node` is `op` of that polynomial in `x`.
bool Applies(const Node& node, const Op& op, const Node& x, const Cubic& expected) {
  if (!node.Calls(op)) return false;
  const std::optional<Cubic> argument = PolynomialOf(*node.input(0), x);
  return argument && std::ranges::equal(*argument, expected, IsClose);
}

// The op that factor * x * gate is, if any.
Node* Gated(Rewriter& r, double factor, Node* x, const Node& gate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const auto call = [&](const char* name, const Attrs& attrs = {}) {
    const Op* op = Op::Find(name);
    return op == nullptr ? nullptr : r.TryCall(*op, {x}, attrs);
  };
  if (factor == 1 && Applies(gate, prim::sigmoid, *x, {0, 1})) return call("silu");
  if (IsClose(factor, 1.0 / 6) && gate.Calls(prim::minimum) && IsNumber(*gate.input(1), 6) &&
      Applies(*gate.input(0), prim::maximum, *x, {3, 1}) && IsNumber(*gate.input(0)->input(1), 0)) {
    return call("hardswish");
  }
  for (size_t i = 0; i < 2 && factor == 0.5 && gate.Calls(prim::add); ++i) {
    if (!IsNumber(*gate.input(1 - i), 1)) continue;
    constexpr double kSlope = sqrt2 * inv_sqrtpi;
    if (Applies(*gate.input(i), prim::erf, *x, {0, 1 / sqrt2})) return call("gelu", {"none"});
    if (Applies(*gate.input(i), prim::tanh, *x, {0, kSlope, 0, kSlope * 0.044715})) {
      return call("gelu", {"tanh"});
    }
  }
  return nullptr;
}

Node* RecognizeGate(Rewriter& r, Node& node) {
  if (node.type().dtype() != DType::kFloat32) return nullptr;
  const Scaled whole = PeelFactors(&node);
  if (!whole.value->Calls(prim::mul)) return nullptr;
  const std::array sides = {PeelFactors(whole.value->input(0)), PeelFactors(whole.value->input(1))};
  for (size_t i = 0; i < 2; ++i) {
    const Scaled gate = sides[1 - i];
    // x may itself be a multiple of something, or be multiplied by part of the factor.
    for (const Scaled& x : {Scaled{whole.value->input(i)}, sides[i]}) {
      if (!r.HasTypeOf(*x.value, node) || !HasOneUse(*gate.value)) continue;
      if (Node* call = Gated(r, whole.factor * gate.factor * x.factor, x.value, *gate.value)) {
        return call;
      }
    }
  }
  return nullptr;
}

}  // namespace

bool RecognizeActivations(Graph& graph) { return Rewriter(graph, {RecognizeGate}).Run(); }

}  // namespace isotrace::runtime
