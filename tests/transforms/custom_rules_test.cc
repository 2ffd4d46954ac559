#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using T = const Tensor&;

// Its own derivative is zero, so any other comes from a rule.
const CompositeOp kRound("round_through(Tensor x)", [](T x) { return floor(x + 0.5); });
const CustomRules kRoundRules(kRound, {.vjp = [](const VjpCall& c) { return c.cotangents; }});

Tensor RoundedSquares(T x) { return sum(square(Apply(kRound, x))); }

// a^2 * b, and 2 * a.
const CustomOp kOpaque(
    "opaque(Tensor a, Tensor b) -> Tensor[]",
    [](const Signature& call) { return Types{call.inputs[0], call.inputs[0]}; },
    [](T a, T b) { return Tensors{a * a * b, a * 2}; });

Tensor Opaque(T a, T b) { return ApplyAll(kOpaque, Operand(a), b)[0]; }
Tensor OpaqueSum(T a, T b) { return sum(Opaque(a, b)); }

Tensors OpaqueVjp(const VjpCall& c) {
  const Tensor &a = c.input(0), &b = c.input(1);
  return {c.cotangents[0] * 2 * a * b + c.cotangents[1] * 2, c.cotangents[0] * a * a};
}

Tensors OpaqueJvp(const JvpCall& c) {
  const Tensor &a = c.input(0), &b = c.input(1);
  return {c.tangents[0] * 2 * a * b + c.tangents[1] * a * a, c.tangents[0] * 2};
}

TEST(CustomRules, EitherRuleGivesBothModesAndHigherOrders) {
  const Tensor a = Floats({1, 2}), b = Floats({3}, {});
  for (const Rules& rules : {Rules{.vjp = OpaqueVjp}, Rules{.jvp = OpaqueJvp}}) {
    const CustomRules scope(kOpaque, rules);
    EXPECT_TRUE(Near(Flatten(Grad<0, 1>(OpaqueSum)(a, b)).leaves, {a * 6, Floats({5}, {})}));
    EXPECT_TRUE(Near(Jvp(Opaque, std::tuple(a, b), {Tensor(), b}).second, Floats({3, 12})));
    EXPECT_TRUE(Near(Hessian(OpaqueSum)(a, b), eye(2) * 6));
    EXPECT_TRUE(Near(Jacobian<1>(Grad(OpaqueSum))(a, b), a * 2));
  }
  EXPECT_FAILS(Grad(OpaqueSum)(a, b), "opaque has no derivative", "CustomRules");
  EXPECT_FAILS(Jvp(Opaque, std::tuple(a, b), {a, b}), "opaque has no derivative");
}

class Observer final : public DispatchMode {
  Tensors Handle(const OpCall& call) override { return Dispatch(call); }
};

TEST(CustomRules, SurviveWhatWouldOtherwiseOpenTheComposite) {
  const Tensor x = Floats({0.7, 2.2}), expected = Floats({2, 4});
  EXPECT_TRUE(Near(Grad(RoundedSquares)(x), expected));
  EXPECT_TRUE(Near(Vmap(Grad(RoundedSquares))(x), expected));
  EXPECT_TRUE(Near(Grad([](T v) { return sum(Vmap(RoundedSquares)(v)); })(x), expected));

  Observer observer;
  const ModeScope scope(observer);
  const Program program = Traced({}, RoundedSquares, x);
  EXPECT_TRUE(Near(Grad([&](T v) { return program.Invoke(v); })(x), expected));
  const auto branching = [](T v) { return Cond(sum(v) > 0, RoundedSquares, RoundedSquares, v); };
  EXPECT_TRUE(Near(Grad(branching)(x), expected));
}

TEST(CustomRules, ABatchingRuleReplacesTheLoop) {
  const Tensor a = Sample({3, 2}, 1), b = Sample({2}, 2);
  const auto mapped = Vmap(Opaque, {.in = {0, kShared}});
  EXPECT_EQ(OpNames(Traced({}, mapped, a, b)), "scan getitem getitem");
  EXPECT_TRUE(Near(mapped(a, b), a * a * b));
  const CustomRules scope(kOpaque, {.vmap = VmapOverLeadingDimension});
  EXPECT_EQ(OpNames(Traced({}, mapped, a, b)), "expand opaque getitem getitem");
  EXPECT_TRUE(Near(mapped(a, b), a * a * b));
}

TEST(CustomRules, BadRulesAreErrors) {
  const Tensor x = Sample({2});
  {
    const CustomRules scope(kOpaque,
                            {.vjp = [](const VjpCall&) { return Tensors(1); },
                             .vmap = [](const VmapCall&) { return Tensors(2, ones({5})); }});
    EXPECT_FAILS(Grad(OpaqueSum)(x, x), "vjp rule of opaque must give 2 tensors, not 1");
    EXPECT_FAILS(Vmap(Opaque)(x, x), "batching rule of opaque", "f32[5]");
    EXPECT_FAILS(CustomRules(kOpaque, {}), "has custom rules already");
  }
  const CustomRules scope(kOpaque, {.vjp = [](const VjpCall&) { return Tensors(2, ones({5})); }});
  EXPECT_FAILS(Grad(OpaqueSum)(x, x), "differentiating opaque at", "f32[5]");
  EXPECT_FAILS(CustomRules(Op::Named("dropout"), {}), "draws random numbers");
  EXPECT_FAILS(CustomRules(Op::Named("nonzero"), {}), "always opens");
}

}  // namespace
}  // namespace isotrace
