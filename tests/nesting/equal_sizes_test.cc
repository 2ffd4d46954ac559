// Sizes that are equal only by a guard, and that a pass may therefore come to write differently.
#include <cmath>

#include "isotrace/ir/passes.h"
#include "isotrace/runtime/jit.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using T = const Tensor&;

TEST(EqualSizes, JitOfTheGradientOfACond) {
  const auto f = [](T x, T y) {
    return sum(Cond(
        sum(x) > 0, [&] { return tanh((softmax(x, 0) + y * 0.1) * x); }, [&] { return x * y; }));
  };
  const auto gradient = Jit(Grad<1>(f));
  for (const int n : {3, 4, 1, 7}) {
    const double slope = 0.1 / std::pow(std::cosh(1.0 / n + 0.1), 2);
    EXPECT_TRUE(Near(gradient(ones({n}), ones({n})), full({n}, slope)));
    EXPECT_TRUE(Near(gradient(-ones({n}), ones({n})), -ones({n})));
  }
  EXPECT_EQ(gradient.statistics().traces, 2);
}

TEST(EqualSizes, JitOfAScanWhoseCarryIsACatOfSlices) {
  // Each step moves the carry one place to the left, and multiplies it by a row.
  const auto f = [](T start, T rows) {
    const auto step = [](T carry, T row) {
      return std::pair(cat({slice(carry, 0, 1), slice(carry, 0, 0, 1)}) * row, sum(carry));
    };
    return Scan(step, start, rows).first;
  };
  const auto both = Jit([&](T start, T rows) {
    const auto loss = [&](T x, T y) { return sum(f(x, y)); };
    const auto [in_start, in_rows] = Grad<0, 1>(loss)(start, rows);
    return std::vector{f(start, rows), in_start, in_rows};
  });
  for (const int n : {3, 4, 1, 7}) {
    const Tensor start = to(arange(n), DType::kFloat32), twice_moved = roll(start, {-2});
    EXPECT_TRUE(
        Near(both(start, full({2, n}, 3.0)),
             {twice_moved * 9, full({n}, 9.0), stack({roll(start, {-1}), twice_moved}) * 3}));
  }
}

TEST(EqualSizes, JitOfTheGradientOfAScanThatMixesItsCarryWithAClosure) {
  const auto step = [](T carry, T row, T y) {
    const Tensor mixed = tanh((softmax(carry, 0) + y * 0.1) * row);
    return cat({slice(mixed, 0, 1), slice(y * carry, 0, 0, 1)});
  };
  const auto scanned = [&](T start, T rows, T y) {
    const auto body = [&](T carry, T row) { return std::pair(step(carry, row, y), carry * y); };
    const auto [last, outputs] = Scan(body, start, rows);
    return sum(last) + sum(outputs);
  };
  const auto unrolled = [&](Tensor carry, T rows, T y) {
    Tensor total = zeros({});
    for (T row : unbind(rows)) {
      total = total + sum(carry * y);
      carry = step(carry, row, y);
    }
    return sum(carry) + total;
  };
  const auto gradients = [](const auto& f) {
    return [&f](T start, T rows, T y) { return Flatten(Grad<0, 1, 2>(f)(start, rows, y)).leaves; };
  };
  const auto fast = Jit(gradients(scanned), {.dynamic = true});
  for (const auto& [length, n] : {std::pair(3, 3), {2, 4}, {4, 1}, {0, 2}}) {
    const Tensor start = Sample({n}, 1), rows = Sample({length, n}, 2), y = Sample({n}, 3);
    EXPECT_TRUE(Near(fast(start, rows, y), gradients(unrolled)(start, rows, y), 1e-5));
  }
  EXPECT_EQ(fast.statistics().traces, 1);
}

// Only the first branch knows that its operands' sizes are equal, and `steps` gives its result.
Program WithBranch(const std::string& steps) {
  return ValueOrThrow(
      Program::Parse("graph { input p: bool[] input x: f32[n] input y: f32[m] "
                     "c = cond(p, graph { input x: f32[n] input y: f32[m] guard n == m " +
                     steps +
                     " return r }, graph { input x: f32[n] input y: f32[m] return y }, [x, y]) "
                     "r = getitem(c, 0) return r }"));
}

void ExpectProductOrSecond(const absl::StatusOr<Program>& edited) {
  const Program program = Verified(edited);
  const Tensor x = Floats({2, 3}), yes = full({}, true);
  EXPECT_TRUE(Near(program.Call({yes, x, Floats({4, 5})})[0], Floats({8, 15})));
  EXPECT_TRUE(Near(program.Call({!yes, x, Floats({4, 5, 6})})[0], Floats({4, 5, 6})));
}

TEST(EqualSizes, APassKeepsTheTypesOfASubgraphsResults) {
  ExpectProductOrSecond(WithBranch("a = mul(x, y) r = mul(y, x)").Edit([](Graph& graph) {
    EXPECT_TRUE(RunOnSubgraphs(graph, EliminateCommonSubexpressions));
  }));
}

TEST(EqualSizes, DecomposeKeepsTheTypesOfASubgraphsResults) {
  const Program program = WithBranch("a = mul(x, y) r = flip(a, []) : f32[m]");
  ExpectProductOrSecond(Decompose(program, Decompositions::Where([](const Op&) { return true; })));
}

TEST(EqualSizes, ASizeOfOneStillStretchesWhenItIsWrittenAnotherWay) {
  const auto f = [](T x, T y) {
    return narrow(x, 0, y.size(0) / 2, y.size(0) / 2) * softmax(y, 0);
  };
  const auto fast = Jit(f, {.dynamic = true});
  for (const auto& [n, m] : {std::pair(2, 2), {5, 3}})
    EXPECT_TRUE(Near(fast(Sample({n}), Sample({m})), f(Sample({n}), Sample({m}))));
  EXPECT_EQ(fast.statistics().traces, 1);
}

TEST(EqualSizes, AConditionIsAsSettledAsItsMultiples) {
  const SymInt n = Symbol("n"), quarter = (n - n / 2) / 2;
  EXPECT_TRUE(IsKnown(2 * quarter >= 0));
}

}  // namespace
}  // namespace isotrace
