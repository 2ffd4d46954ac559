// The derivative transforms as users meet them.
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using T = const Tensor&;

Tensor Real(float value) { return Floats({value}, {}); }
Tensor SumOfSquares(T x) { return sum(x * x); }

struct Model {
  Tensor weight;
  std::map<std::string, Tensor> extras;
  double scale = 0;
};
ISOTRACE_STRUCT(Model, weight, extras, scale);

TEST(Grad, ChoosesArguments) {
  const auto f = [](T a, const std::unique_ptr<int>& not_a_tree, T b) {
    return a * b * *not_a_tree;
  };
  const auto two = std::make_unique<int>(2);
  EXPECT_TRUE(Near(Grad(f)(Real(3), two, Real(5)), Real(10)));
  EXPECT_TRUE(Near(Grad<2>(f)(Real(3), two, Real(5)), Real(6)));
  const Tensor x = Real(3);
  const auto [in_b, in_a] = Grad<2, 0>(f)(x, two, x);
  EXPECT_TRUE(Near({in_a, in_b}, {Real(6), Real(6)}));
}

TEST(ValueAndGrad, FollowsStructuresAndPassesAuxiliaryResults) {
  const Model model = {Floats({1, 2}), {{"bias", Real(1)}, {"unused", Floats({1, 1, 1})}}, 0.5};
  const auto f = [](const Model& m, T x) {
    const Tensor y = m.weight * x + m.extras.at("bias");
    return std::tuple(sum(y) * m.scale, y, argmax(y, 0));
  };
  const auto [value, gradient] = ValueAndGrad(f)(model, Floats({4, 6}));
  EXPECT_TRUE(Near(Flatten(value).leaves, {Real(9), Floats({5, 13}), Ints({1}, {})}));
  EXPECT_TRUE(Near(Flatten(gradient).leaves, {Floats({2, 3}), Real(1), Floats({0, 0, 0})}));
}

TEST(Derivatives, NestedLevelsAreNotConfused) {
  const auto reverse = [](auto f) { return [=](T x) { return Grad(f)(x); }; };
  const auto forward = [](auto f) { return [=](T x) { return Jvp(f, x, ones({})).second; }; };
  using F = std::function<Tensor(T)>;
  const std::vector<std::function<F(F)>> modes = {reverse, forward};
  for (const auto& outer : modes) {
    for (const auto& inner : modes) {
      const F f = [&](T x) { return inner([&](T y) { return y * (x - y); })(x); };
      EXPECT_TRUE(Near(outer(f)(Real(3)), Real(-1)));
    }
  }
  EXPECT_TRUE(Near(Grad(Grad(Grad(Grad([](T x) { return pow(x, 5); }))))(Real(2)), Real(240)));
}

TEST(Derivatives, StopGradientHoldsAtEveryLevel) {
  const auto f = [](T x) { return x * x * StopGradient(x); };
  EXPECT_TRUE(Near(Grad(f)(Real(3)), Real(18)));
  EXPECT_TRUE(Near(Grad(Grad(f))(Real(3)), Real(6)));
  EXPECT_TRUE(Near(Jvp(f, Real(3), Real(1)).second, Real(18)));
  const Program program = Traced({}, f, Real(1));
  EXPECT_TRUE(Near(Grad([&](T x) { return program.Invoke(x); })(Real(3)), Real(18)));
}

TEST(Derivatives, HaveTheTypesOfTheirValues) {
  const auto f = [](T half, T wide) { return sum(half * wide * Ints({1, 2})) + wide; };
  const std::tuple x(to(Floats({1, 2}), DType::kBFloat16), to(Real(3), DType::kFloat64));
  const auto [in_half, in_wide] = std::apply(Grad<0, 1>(f), x);
  EXPECT_TRUE(Near(in_half, to(Floats({3, 6}), DType::kBFloat16)));
  EXPECT_TRUE(Near(in_wide, to(Real(6), DType::kFloat64)));
  EXPECT_TRUE(Near(Jvp(f, x, x).second, to(Real(33), DType::kFloat64)));
}

TEST(Derivatives, AtKinksAndEdges) {
  const auto slope = [](Tensor (*f)(T), const std::vector<float>& at) {
    return Grad([&](T x) { return sum(f(x)); })(Floats(at));
  };
  EXPECT_TRUE(Near(slope([](T x) { return relu(x) + abs(x); }, {0}), Floats({0})));
  EXPECT_TRUE(Near(slope([](T x) { return amax(x); }, {2, 1, 2}), Floats({0.5, 0, 0.5})));
  EXPECT_TRUE(Near(slope([](T x) { return maximum(x, 1); }, {0, 1, 2}), Floats({0, 0.5, 1})));
  EXPECT_TRUE(Near(slope([](T x) { return pow(x, 0) + pow(x, 1); }, {0}), Floats({1})));
  EXPECT_TRUE(Near(slope([](T x) { return pow(x, Ints({0, 3})); }, {0, -2}), Floats({0, 12})));
  EXPECT_TRUE(Near(slope([](T x) { return pow(0, x); }, {2}), Floats({0})));
  EXPECT_TRUE(Near(slope([](T x) { return softmax(x, 0); }, {}), Floats({})));
  EXPECT_TRUE(Near(slope([](T x) { return cross_entropy(x, Ints({0}, {})); }, {0, 0, -INFINITY}),
                   Floats({-0.5, 0.5, 0})));
}

TEST(Derivatives, MayBranchOnData) {
  const auto f = [](T x) { return x.item<float>() > 0 ? x * x : -x; };
  EXPECT_TRUE(Near({Grad(f)(Real(3)), Grad(f)(Real(-3))}, {Real(6), Real(-1)}));
}

TEST(Derivatives, ALongTapeNeedsNoStack) {
  const auto f = [](Tensor x) {
    for (int i = 0; i < 100001; ++i) x = -x;
    return x;
  };
  EXPECT_TRUE(Near(Grad(f)(Real(1)), Real(-1)));
}

TEST(Vjp, PullsBackManyTimesAndTakesUndefinedForZero) {
  const auto f = [](T a, T b) { return std::pair(a * b, a + b); };
  const auto [value, pull] = Vjp(f, std::tuple(Real(2), Real(5)));
  EXPECT_TRUE(Near(value.first, Real(10)));
  EXPECT_TRUE(Near(Flatten(pull({Real(1), Tensor()})).leaves, {Real(5), Real(2)}));
  EXPECT_TRUE(Near(Flatten(pull({Real(2), Real(1)})).leaves, {Real(11), Real(5)}));
}

TEST(Jacobian, IsTheSameInBothDirections) {
  const Tensor w = Sample({2, 3}), x = Floats({1, 2, 3});
  for (const Direction direction : {Direction::kReverse, Direction::kForward}) {
    EXPECT_TRUE(Near(Jacobian<1>([](T a, T b) { return matmul(a, b); }, direction)(w, x), w));

    const auto several = [](T v) { return std::vector{sum(v * v), slice(v, 0, 1), ones({1})}; };
    EXPECT_TRUE(Near(Jacobian(several, direction)(x),
                     {x * 2, Floats({0, 1, 0, 0, 0, 1}, {2, 3}), zeros({1, 3})}));

    const auto product = [](const std::vector<Tensor>& v) { return v[0] * v[1]; };
    EXPECT_TRUE(Near(Jacobian(product, direction)(std::vector{x, Real(2)}), {eye(3) * 2, x}));
  }
}

TEST(Jacobian, DrawsOneSetOfRandomNumbers) {
  const auto f = [](T x) { return dropout(x); };
  manual_seed(3);
  const Tensor expected = eye(16) * f(ones({16}));
  manual_seed(3);
  EXPECT_TRUE(Near(Jacobian(f, Direction::kForward)(ones({16})), expected));
}

TEST(Hessian, TracesForAnySize) {
  const auto hessian = Hessian([](T x) { return sum(x * x) * sum(x); });
  const Tensor x = Floats({1, 2}), expected = Floats({10, 6, 6, 14}, {2, 2});
  EXPECT_TRUE(Near(hessian(x), expected));
  const Program program = Traced({.mode = TraceMode::kSymbolic}, hessian, Sample({5}));
  EXPECT_TRUE(Near(program.Invoke(x), expected));
  EXPECT_TRUE(program.guards().empty()) << program;
}

TEST(TracedGrad, FollowsSizesThatDependOnData) {
  const auto f = [](T x) { return mean(square(cat({masked_select(x, x > 0), x}))); };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, Grad(f), Sample({5}));
  EXPECT_TRUE(Near(program.Invoke(Floats({3, -1, 2})), Floats({2.4, -0.4, 1.6})));
  EXPECT_TRUE(Near(program.Invoke(Floats({-1})), Floats({-2})));
}

TEST(TracedGrad, HasNoWorkForInputsThatNeedNone) {
  const auto f = [](T w, T x, T b) { return sum(linear(softmax(x, 1), w, b)); };
  EXPECT_EQ(OpNames(Traced({}, ValueAndGrad(f), Sample({2, 3}), Sample({4, 3}), Sample({2}))),
            "softmax linear sum full expand transpose matmul");
}

TEST(TracedGrad, BackwardNodesHaveTheirForwardOrigin) {
  const uint32_t line = std::source_location::current().line();
  const auto f = [](T x) {
    const NameScope scope("layer");
    return sin(x);
  };
  const Program program = Traced({}, Grad(f), Real(1));
  ASSERT_EQ(OpNames(program), "sin full cos mul");
  EXPECT_EQ(program.graph().Find("full")->source().line(), line + 5);
  EXPECT_EQ(program.graph().Find("cos")->source().line(), line + 3);
  EXPECT_EQ(program.graph().Find("cos")->scope(), "layer");
}

TEST(TracedGrad, ACheckInABranchStillBindsThatBranchAlone) {
  const auto f = [](T x) {
    return Cond(x.size(0) > 3, [&] { return square(select(x, 0, 3)); }, [&] { return sum(x); });
  };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, Grad(f), Sample({2}));
  EXPECT_TRUE(Near(program.Invoke(Floats({5})), Floats({1})));
  EXPECT_TRUE(Near(program.Invoke(Floats({1, 2, 3, 4})), Floats({0, 0, 0, 8})));
}

TEST(While, ReverseModeTakesAsManyStepsAsEachExampleDid) {
  const auto grow = [](T x) {
    return While([](T c) { return c < 9; }, [](T c) { return c * 2; }, x);
  };
  const Program traced = Traced({.mode = TraceMode::kFake}, Grad(grow), Real(1));
  const Tensor starts = stack({Real(1), Real(5), Real(9)}),
               slopes = stack({Real(16), Real(2), Real(1)});
  EXPECT_TRUE(Near(Vmap([&](T x) { return traced.Invoke(x); })(starts), slopes));
  EXPECT_TRUE(Near(Grad([&](T x) { return sum(Vmap(grow)(x)); })(starts), slopes));
  EXPECT_TRUE(Near(Grad([&](T x) { return x * StopGradient(grow(x)); })(Real(1)), Real(16)));
}

TEST(Errors, NameTheCause) {
  const auto identity = [](T x) { return x; };
  const Tensor x = Sample({2});
  EXPECT_FAILS(Grad(identity)(x), "floating scalar", "f32[2]");
  EXPECT_FAILS(Grad([](T v) { return argmax(v, 0); })(x), "floating scalar", "i64[]");
  EXPECT_FAILS(Grad(SumOfSquares)(Ints({1})), "cannot differentiate in i64[1]");
  EXPECT_FAILS(Grad(SumOfSquares)(Tensor()), "holds no tensor");
  EXPECT_FAILS(Jvp(identity, x, Sample({3})), "tangent of f32[2]", "f32[3]");
  EXPECT_FAILS(Vjp(identity, x).second(to(x, DType::kFloat64)), "cotangent of f32[2]", "f64[2]");
  EXPECT_FAILS(Jvp([](const std::vector<Tensor>& v) { return v; }, std::vector{x}, {x, x}),
               "structure [*]");
  EXPECT_FAILS(Jacobian([](T v) { return v > 0; })(x), "floating tensors", "bool[2]");
  EXPECT_FALSE(AnyModeActive());
}

TEST(Errors, AValueThatOutlivesGradIsAPlainTensor) {
  Tensor kept;
  Grad([&](T x) { return kept = x * x; })(Real(3));
  EXPECT_TRUE(Near(Grad([&](T x) { return x * kept; })(kept), Real(9)));
}

}  // namespace
}  // namespace isotrace
