#include "isotrace/tracer/control_flow.h"

#include <map>

#include "isotrace/tests/support/tensors.h"

namespace isotrace {
namespace {

const TraceOptions kSymbolic = {.mode = TraceMode::kSymbolic, .names = {"x", "y"}};

TEST(Cond, LiftsClosedOverTensorsAndSizesToOperands) {
  const auto function = [](const Tensor& x, const Tensor& y) {
    const SymInt n = x.size(0);
    return Cond(sum(x) > 0, [&] { return y * n; }, [&] { return -y; });
  };
  const Program program = Traced(kSymbolic, function, Floats({1, 2}), Floats({3}));
  EXPECT_EQ(program.ToString(), R"(graph {
  input x: f32[s0]
  input y: f32[s1]
  sum = sum(x, [], false) : f32[]
  gt = gt(sum, 0) : bool[]
  sym_size = sym_size(x, 0) : number[s0]
  cond = cond(gt, graph {
    input capture: f32[s0]
    input size: number[s1]
    mul = mul(capture, size) : f32[s0]
    return (mul)
  }, graph {
    input capture: f32[s0]
    input size: number[s1]
    neg = neg(capture) : f32[s0]
    return (neg)
  }, [y, sym_size]) : (f32[s1])
  getitem = getitem(cond, 0) : f32[s1]
  return (getitem)
}
)");
  EXPECT_TRUE(Near(program.Invoke(ones({3}), Floats({1, 2})), Floats({3, 6})));
  EXPECT_TRUE(Near(program.Invoke(-ones({3}), Floats({1, 2})), Floats({-1, -2})));
}

TEST(Cond, OnASizeMakesNoGuard) {
  const auto function = [](const Tensor& x) {
    return Cond(x.size(0) > 2, [&] { return select(x, 0, 2); }, [&] { return sum(x); });
  };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, function, Floats({1}));
  EXPECT_TRUE(program.guards().empty());
  for (const Tensor& x : {Floats({1, 2}), Floats({1, 2, 7, 9})})
    EXPECT_TRUE(Near(program.Invoke(x), function(x)));
  EXPECT_EQ(function(Floats({1, 2, 7, 9})).item<float>(), 7);
}

TEST(Cond, RunsOnlyTheBranchThatIsTaken) {
  const auto pick = [](int64_t index) {
    const Tensor i = Ints({index});
    return Cond(
        i < 2, [&] { return index_select(Floats({5, 6}), 0, i); }, [] { return Floats({0}); });
  };
  EXPECT_TRUE(Near({pick(1), pick(9)}, {Floats({6}), Floats({0})}));
}

TEST(Cond, RefusesBranchesThatDisagree) {
  const Tensor x = Floats({1, 2}), yes = sum(x) > 0;
  const auto same = [&] { return x; };
  EXPECT_FAILS(Cond(yes, same, [&] { return sum(x); }), "the branches' results differ: [2] and []");
  EXPECT_FAILS(Cond(yes, same, [&] { return x > 0; }), "f32[2] and bool[2]");
  EXPECT_FAILS(Cond(yes, same, [&] { return std::pair(x, x); }),
               "differ in structure: * and [*, *]");
  EXPECT_FAILS(Cond(x > 0, same, same), "single bool", "control_flow_test.cc");
  EXPECT_FAILS(
      Cond(yes, [&] { return nonzero(x); }, [&] { return nonzero(x); }), "cannot depend on data");
}

using Pair = std::pair<Tensor, Tensor>;

// The number of Collatz steps from n to 1.
Tensor CollatzSteps(const Tensor& n) {
  const auto step = [](const Pair& state) {
    const Tensor& value = state.first;
    return Pair(
        Cond(
            value % 2 == 0, [&] { return floor_divide(value, 2); }, [&] { return value * 3 + 1; }),
        state.second + 1);
  };
  return While([](const Pair& state) { return state.first != 1; }, step, Pair(n, zeros_like(n)))
      .second;
}

TEST(ControlFlow, NestsInEveryMode) {
  const auto function = [](const Tensor& starts) {
    return Scan(
        [](const Tensor& total, const Tensor& n) {
          const Tensor steps = CollatzSteps(n);
          return Pair(total + steps, steps);
        },
        zeros({}, DType::kInt64), starts);
  };
  for (const TraceMode mode : kTraceModes) {
    const auto [total, steps] =
        Traced({.mode = mode}, function, Ints({2, 2, 2})).Invoke<Pair>(Ints({1, 6, 27}));
    EXPECT_TRUE(Near(steps, Ints({0, 8, 111})));
    EXPECT_EQ(total.item<int>(), 119);
  }
}

TEST(While, RefusesACarryThatChanges) {
  const auto go = [](const Tensor& x) { return sum(x) < 9; };
  EXPECT_FAILS(While(
                   go, [](const Tensor& x) { return cat({x, x}); }, Floats({1})),
               "a carried value", "[1] and [2]");
  EXPECT_FAILS(
      While([](const Tensor& x) { return sum(x); }, [](const Tensor& x) { return x; }, Floats({1})),
      "single bool");
}

TEST(Scan, GoesEitherWayOverTreesOfAnyLength) {
  using Rows = std::map<std::string, Tensor>;
  const auto function = [](const Tensor& x, const Tensor& y, bool reverse) {
    const auto body = [](const Tensor& carry, const Rows& row) {
      return Pair(carry * 10 + row.at("x") + row.at("y"), carry);
    };
    return Scan(body, zeros({}), Rows{{"x", x}, {"y", y}}, {.reverse = reverse});
  };
  const auto run = [&](bool reverse, const Tensor& x) {
    return Traced(kSymbolic, function, Sample({1}), Sample({1}), reverse).Call({x, zeros_like(x)});
  };
  EXPECT_TRUE(Near(run(false, Floats({1, 2, 3})), {Floats({123}, {}), Floats({0, 1, 12})}));
  EXPECT_TRUE(Near(run(true, Floats({1, 2, 3})), {Floats({321}, {}), Floats({32, 3, 0})}));
  EXPECT_TRUE(Near(run(false, Floats({})), {Floats({0}, {}), Floats({})}));
  EXPECT_FAILS(function(Sample({2}), Sample({3}), false), "lengths of the scanned tensors");
}

TEST(ControlFlow, DrawsNewNumbersInEachIterationAndEachRun) {
  const auto function = [](const Tensor& x) {
    const auto body = [](const Tensor& carry, const Tensor& row) {
      return Pair(
          carry,
          Cond(row > 0, [] { return stack({rand({}), rand({})}); }, [] { return zeros({2}); }));
    };
    return flatten(Scan(body, zeros({}), x).second);
  };
  const Program program = Traced({}, function, ones({8}));
  manual_seed(5);
  const Tensor eager = cat({function(ones({8})), function(ones({8}))});
  manual_seed(5);
  const Tensor first = program.Invoke(ones({8}));
  EXPECT_TRUE(Near(cat({first, program.Invoke(ones({8}))}), eager, 0));
  EXPECT_EQ(sum(unsqueeze(eager, 1) == eager).item<int>(), 32);
}

}  // namespace
}  // namespace isotrace
