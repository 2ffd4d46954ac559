#include <atomic>
#include <map>
#include <stdexcept>
#include <thread>

#include "isotrace/runtime/compile.h"
#include "isotrace/tests/support/random_program.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/reference_backend.h"

namespace isotrace {
namespace {

using T = const Tensor&;
using Reasons = std::vector<std::string>;

TEST(Jit, GoesDynamicInTheSizesThatChange) {
  const auto function = [](T x) { return sum(x * x, 1) / x.size(0); };
  const auto fast = Jit(function, {.names = {"x"}});
  for (const int64_t rows : {2, 2, 5, 1, 0, 9})
    EXPECT_TRUE(Near(fast(Sample({rows, 3})), function(Sample({rows, 3}))));
  EXPECT_TRUE(Near(fast(Sample({2, 4})), function(Sample({2, 4}))));
  EXPECT_TRUE(Near(fast(Sample({7, 6})), function(Sample({7, 6}))));
  EXPECT_EQ(fast.statistics().reasons,
            Reasons({"nothing is compiled yet", "input x must be f32[2, 3], but is f32[5, 3]",
                     "input x must be f32[s0, 3], but is f32[2, 4]"}));
}

TEST(Jit, TracesAgainWhenAGuardFails) {
  const auto fast =
      Jit([](T x) { return x.size(0) > 3 ? x * 2 : -x; }, {.dynamic = true, .names = {"x"}});
  for (const int64_t size : {4, 2, 9, 1})
    EXPECT_TRUE(Near(fast(ones({size})), full({size}, size > 3 ? 2.0 : -1.0)));
  EXPECT_EQ(
      fast.statistics().reasons,
      Reasons({"nothing is compiled yet", "the guard s0 >= 4 fails, with s0 = 2 (size 0 of x)"}));
}

TEST(Jit, TracesAgainWhenAGuardInASubgraphFails) {
  const auto function = [](T x) {
    return Cond(
        sum(x) > 0, [&] { return x.size(0) > 3 ? x * 2 : -x; },
        [&] {
          Check(x.size(0) == 4);
          return x;
        });
  };
  const auto fast = Jit(function, {.dynamic = true});
  for (const int64_t size : {4, 2, 9, 1})
    EXPECT_TRUE(Near(fast(ones({size})), function(ones({size}))));
  EXPECT_EQ(fast.statistics().traces, 2);
  EXPECT_FAILS(fast(-ones({2})), "s0 == 4");
}

TEST(Jit, KeysOnStructureConstantsAndDtypes) {
  using Inputs = std::map<std::string, Tensor>;
  const auto fast = Jit([](const Inputs& inputs, int64_t scale, const SymInt& extra) {
    return std::pair(inputs.begin()->second * scale + extra, inputs.begin()->first);
  });
  const auto run = [&](const Inputs& inputs, int64_t scale, int64_t extra) {
    const auto [value, name] = fast(inputs, scale, SymInt(extra));
    return name + " " + value.ToString();
  };
  EXPECT_EQ(run({{"a", Floats({1})}}, 2, 0), "a f32[1] {2}");
  EXPECT_EQ(run({{"a", Floats({1})}}, 3, 0), "a f32[1] {3}");
  EXPECT_EQ(fast.statistics().reasons.back(),
            "the arguments were [{a: *}, 2, size], and are now [{a: *}, 3, size]");
  EXPECT_EQ(run({{"b", Floats({1})}}, 3, 0), "b f32[1] {3}");
  EXPECT_EQ(run({{"b", Ints({1})}}, 3, 0), "b i64[1] {3}");
  for (const int64_t extra : {1, 2, -7, 4})
    EXPECT_EQ(run({{"b", Ints({1})}}, 3, extra), absl::StrCat("b i64[1] {", 3 + extra, "}"));
  EXPECT_EQ(fast.statistics().traces, 6);
}

TEST(Jit, KeepsTheMostRecentlyUsed) {
  const auto fast = Jit([](T x, int scale) { return x * scale; }, {.capacity = 2});
  for (const int scale : {1, 2, 1, 3, 1}) EXPECT_EQ(fast(Floats({1}), scale).item<int>(), scale);
  EXPECT_EQ(fast.statistics().traces, 3);
  fast(Floats({1}), 2);
  EXPECT_EQ(fast.statistics().traces, 4);
  EXPECT_EQ(fast.statistics().cached, 2);
}

TEST(Jit, TracesAgainAfterAFailure) {
  bool broken = true;
  const auto fast = Jit([&](T x) { return broken ? throw std::runtime_error("not yet") : -x; });
  EXPECT_THROW(fast(Floats({1})), std::runtime_error);
  EXPECT_EQ(fast.statistics().cached, 0);
  broken = false;
  EXPECT_TRUE(Near(fast(Floats({1})), Floats({-1})));
}

TEST(Jit, StaysStaticForAFunctionThatNeedsIt) {
  const auto fast =
      Jit([](T x) { return Cond(x.size(0) > 2, [&] { return sum(x); }, [&] { return x; }); });
  EXPECT_TRUE(Near({fast(ones({2})), fast(ones({3}))}, {ones({2}), Floats({3}, {})}));
}

TEST(Jit, NeverUsesAStaleValueOfAnEnclosingTrace) {
  for (const TraceMode mode : kTraceModes) {
    Tensor closed_over = Floats({100});
    const auto fast = Jit([&](T x) { return x + closed_over; });
    EXPECT_TRUE(Near(fast(Floats({1})), Floats({101})));
    for (const int scale : {2, 3}) {
      const Program program = Traced(
          {.mode = mode},
          [&](T x) {
            closed_over = x * scale;
            return fast(Floats({1}));
          },
          Floats({0}));
      EXPECT_TRUE(Near(program.Invoke(Floats({5})), full({1}, 1.0 + 5 * scale)));
    }
  }
}

TEST(Jit, ReusesTheMemoryOfOnlyWhatIsGivenUp) {
  const auto step =
      Jit([](const std::vector<Tensor>& state) { return std::vector<Tensor>{state[0] * 2}; });
  std::vector<Tensor> state = {ones({4096})};
  const void* memory = state[0].data();
  state = step(std::move(state));
  EXPECT_EQ(state[0].data(), memory);
  const Tensor held = state[0];
  state = step(std::move(state));
  EXPECT_TRUE(Near({held, state[0]}, {full({4096}, 2.0), full({4096}, 4.0)}));
}

TEST(Jit, ServesManyThreadsAndCompilesOnce) {
  const auto function = [](T x) { return softmax(x * 3, -1); };
  const auto fast = Jit(function, {.dynamic = true});
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 8; ++thread) {
      threads.emplace_back([&, thread] {
        for (int call = 0; call < 50; ++call) {
          const Tensor x = Sample({1 + (thread + call) % 7, 1 + call % 5}, call);
          right += static_cast<bool>(Near(fast(x), function(x)));
        }
      });
    }
  }
  EXPECT_EQ(right, 400);
  EXPECT_EQ(fast.statistics().traces, 1);
}

TEST(Jit, DrawsTheSameNumbersAsEagerAtAnyThreadCount) {
  const auto function = [](T x) { return dropout(x) + rand(x.shape()); };
  const Tensor x = ones({300, 1000});
  manual_seed(9);
  const Tensor first = function(x), second = function(x);
  for (const int threads : {1, 2, 5}) {
    const auto fast = Jit(function, {.compile = {.threads = threads}});
    manual_seed(9);
    EXPECT_TRUE(Near(fast(x), first, 0));
    EXPECT_TRUE(Near(fast(x), second, 0));
  }
}

const CompositeOp kLeaf("leaf(Tensor self)", [](T x) { return tanh(x) * x; });
const CustomOp kDifferences(
    "differences(Tensor self)",
    [](const Signature& call) {
      return Types{Type(DType::kFloat32, {sym_max(call.inputs[0].numel() - 1, 0)})};
    },
    [](T x) {
      const std::vector<float> values = x.ToVector<float>();
      std::vector<float> steps;
      for (size_t i = 1; i < values.size(); ++i) steps.push_back(values[i] - values[i - 1]);
      return Floats(steps);
    });

TEST(Jit, CompilesLeavesCustomOpsLoopsAndSizesFromData) {
  const auto function = [](T x) {
    const Tensor grown = While([](T y) { return sum(abs(y)) < 100; },
                               [](T y) { return Apply(kLeaf, y) + y + 1; }, x);
    return Apply(kDifferences, masked_select(transpose(grown, 0, 1), transpose(x, 0, 1) > 0)) * 2;
  };
  const auto fast = Jit(function, {.dynamic = true});
  for (const uint32_t size : {3, 1, 6})
    EXPECT_TRUE(Near(fast(Sample({size, 4}, size)), function(Sample({size, 4}, size)), 1e-4));
  EXPECT_EQ(fast.statistics().traces, 1);
}

TEST(Jit, EqualsEagerOnRandomProgramsAtAnySize) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    const RandomProgram function{.seed = seed, .steps = 8, .risky = true};
    const auto fast = Jit(function);
    for (uint32_t trial = 0; trial < 6; ++trial) {
      const Tensor a = Sample({(seed + trial) % 5, 1 + trial % 3}, trial),
                   b = Sample({1 + seed % 3, (seed + 2 * trial) % 4}, seed);
      manual_seed(seed);
      const auto expected = Catch([&] { return BackendScope(ReferenceBackend()), function(a, b); });
      manual_seed(seed);
      const auto actual = Catch([&] { return fast(a, b); });
      ASSERT_EQ(actual.ok(), expected.ok())
          << "seed " << seed << ": " << actual.status() << ", " << expected.status();
      ASSERT_TRUE(!actual.ok() || Near(*actual, *expected, 1e-4))
          << "seed " << seed << ", trial " << trial;
    }
  }
}

TEST(Jit, TracesAgainForAnotherFloatingNumber) {
  const auto fast = Jit([](T x, T scale) { return x * scale; });
  for (const double scale : {2.0, 3.0, 2.0})
    EXPECT_TRUE(Near(fast(ones({2}), Tensor::Number(scale)), full({2}, scale)));
  EXPECT_EQ(fast.statistics().traces, 2);
}

}  // namespace
}  // namespace isotrace
