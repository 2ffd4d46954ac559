// Calls with nested arguments, state across calls, and attention over a cache.
#include <cmath>
#include <limits>
#include <map>
#include <string>
#include <thread>
#include <tuple>

#include "gmock/gmock.h"
#include "isotrace/runtime/runner.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using Named = std::map<std::string, Tensor>;
using T = const Tensor&;

Named Empty() { return {{"cache", zeros({4, 2})}, {"calls", zeros({})}}; }

// Writes a row of a table into the cache, and gives the sums of the cache's columns.
Executable Logger(bool in_stages = false) {
  const Tensor table = Floats({1, 2, 10, 20}, {2, 2});
  const auto step = [&](T id, T position, Named state) {
    state["calls"] += 1;
    state["cache"] = index_copy(state["cache"], 0, position, index_select(table, 0, id));
    if (in_stages) Check(item(sum(position)) != 2);
    return std::pair(sum(state["cache"], 0), state);
  };
  return ValueOrThrow(
      Compile(Traced({.mode = TraceMode::kFake}, step, Ints({0}), Ints({0}), Empty())));
}

absl::StatusOr<Tensor> Log(Runner& runner, int64_t id, int64_t position) {
  return runner.Invoke(Ints({id}), Ints({position}));
}
const void* CacheOf(const Runner& runner) { return runner.buffers().at("cache").data(); }

TEST(Invoke, DonatesWhatIsMovedInUnlessItIsRefused) {
  const Executable logger = Logger();
  Named state = Empty();
  const void* const memory = state["cache"].data();
  using Result = std::pair<Tensor, Named>;
  EXPECT_NE(logger.Invoke<Result>(Ints({0}), Ints({0}), state)->second["cache"].data(), memory);
  // NOLINTBEGIN(bugprone-use-after-move): a refused call leaves it.
  EXPECT_ERROR(logger.Invoke<Result>(Ints({0, 1}), Ints({0}), std::move(state)), "i64[2]");
  EXPECT_ERROR(logger.Invoke<Result>(Ints({0}), std::move(state)), "the program takes");
  auto [sums, next] = ValueOrThrow(logger.Invoke<Result>(Ints({1}), Ints({3}), std::move(state)));
  // NOLINTEND(bugprone-use-after-move)
  EXPECT_TRUE(Near(sums, Floats({10, 20})));
  EXPECT_EQ(next["cache"].data(), memory);
}

TEST(Runner, UpdatesItsCacheInPlaceAndCanBeCopiedAndReset) {
  Runner runner = ValueOrThrow(Runner::Create(Logger(), Empty()));
  ValueOrThrow(Log(runner, 0, 0));
  const void* const memory = CacheOf(runner);
  EXPECT_TRUE(Near(*Log(runner, 1, 1), Floats({11, 22})));
  EXPECT_EQ(CacheOf(runner), memory);

  Runner copy = runner;
  EXPECT_TRUE(Near(*Log(copy, 1, 2), Floats({21, 42})));
  EXPECT_TRUE(Near(runner.Run({Ints({0}), Ints({3})})->at(0), Floats({12, 24})));
  runner.Reset();
  EXPECT_TRUE(Near(*Log(runner, 0, 2), Floats({1, 2})));
  EXPECT_TRUE(Near(copy.buffers().at("calls"), full({}, 3.0)));
}

TEST(Runner, SurvivesEachKindOfFailure) {
  for (const bool in_stages : {false, true}) {
    Runner runner = ValueOrThrow(Runner::Create(Logger(in_stages), Empty()));
    ValueOrThrow(Log(runner, 0, 0));
    EXPECT_ERROR(runner.Run({Ints({0})}), "takes 2 inputs besides its buffers");
    EXPECT_ERROR(runner.Invoke(Floats({0}), Ints({1})), "f32[1]");
    EXPECT_ERROR(Log(runner, 2, 1), "out of range");
    EXPECT_ERROR(Log(runner, 1, 4), "out of range");
    EXPECT_FALSE(runner.Run({Ints({1}), Ints({1})}, {.deadline = absl::InfinitePast()}).ok());
    EXPECT_TRUE(Near(*Log(runner, 1, 1), Floats({11, 22})));
    EXPECT_EQ(Log(runner, 0, 2).ok(), !in_stages);
    EXPECT_TRUE(Near(*Log(runner, 0, 3), Floats({13, 26})));
    EXPECT_TRUE(Near(runner.buffers().at("calls"), full({}, in_stages ? 3.0 : 4.0)));
  }
  EXPECT_ERROR(Runner::Create(Logger(), {{"other", zeros({})}}), "a map of the buffers");
}

TEST(Runner, ManyShareAnExecutable) {
  const Runner first = ValueOrThrow(Runner::Create(Logger(), Empty()));
  std::vector<std::jthread> threads;
  for (const int64_t id : {0, 1, 0, 1}) {
    threads.emplace_back([id, runner = first]() mutable {
      for (int64_t i = 0; i < 50; ++i) ValueOrThrow(Log(runner, id, i % 4));
      EXPECT_TRUE(Near(*Log(runner, id, 0), id == 0 ? Floats({4, 8}) : Floats({40, 80})));
    });
  }
}

TEST(Runner, ItsCallsAreRecordedAndDifferentiated) {
  const auto twice = [logger = Logger()](T cache) {
    Runner runner = ValueOrThrow(Runner::Create(logger, {{"cache", cache}, {"calls", zeros({})}}));
    ValueOrThrow(Log(runner, 0, 0));
    return sum(ValueOrThrow(Log(runner, 0, 3)));
  };
  EXPECT_TRUE(Near(Grad(twice)(zeros({4, 2})), Floats({0, 0, 1, 1, 1, 1, 0, 0}, {4, 2})));
  EXPECT_TRUE(Near(Traced({}, twice, zeros({4, 2})).Invoke(ones({4, 2})), full({}, 10.0)));
}

TEST(Hoist, LeavesOnlyWhatChangesInTheStep) {
  const Tensor weight = Sample({4, 4});
  const auto attend = [&](T query, T memory) {
    return matmul(query, expand(tanh(matmul(memory, weight)), {2, -1, 4})) + sum(weight);
  };
  const Program whole = Traced({.mode = TraceMode::kSymbolic, .names = {"query", "memory"}}, attend,
                               Sample({2, 3, 5}), Sample({5, 4}));
  const auto [once, step] = ValueOrThrow(Hoist(whole, {"memory"}));
  EXPECT_EQ(OpNames(once), "matmul tanh");
  EXPECT_THAT(OpNames(step), testing::Not(testing::HasSubstr("tanh")));
  const Tensor query = Sample({2, 1, 7}), memory = Sample({7, 4});
  EXPECT_TRUE(Near(step.Invoke(query, memory, once.Call({memory})), attend(query, memory)));
  EXPECT_ERROR(Hoist(whole, {"memroy"}), "no tensor input named memroy");
}

// As run_decompositions() leaves it, with the mask as terms to add.
List Decomposed(const List& x) {
  const Tensor weights = softmax(matmul(x[0], transpose(x[1], 2, 3)) + x[3], -1);
  return {flatten(matmul(flatten(weights, 0, 1), flatten(x[2], 0, 1)))};
}

TEST(CachedAttention, ReadsNoFurtherThanAnAddedMaskShows) {
  for (const float hidden :
       {-std::numeric_limits<float>::infinity(), std::numeric_limits<float>::lowest()}) {
    for (const int64_t queries : {1, 20}) {
      const Tensor places = arange(300), values = Random({1, 2, 300, 8});
      List inputs = {
          Random({1, 2, queries, 8}), Random({1, 2, 300, 8}), values,
          where(places <= unsqueeze(arange(queries), 1) + 40, Random({queries, 300}), hidden)};
      const List expected = OnReference(Decomposed, inputs);
      inputs[2] = where(unsqueeze(places, 1) < 40 + queries, values, NAN);
      kernels::ForEachTarget([&] {
        EXPECT_TRUE(Agree(RunOrThrow(CompileList(Decomposed, inputs), inputs), expected));
      });
    }
  }
}

TEST(CachedAttention, CopiesNoCacheToRepeatItsHeads) {
  const auto step = [](const List& x) {
    const auto repeated = [](T cache) {
      return flatten(expand(unsqueeze(cache, 2), {1, 2, 3, 300, 8}), 1, 2);
    };
    return Decomposed({x[0], repeated(x[1]), repeated(x[2]), x[3]});
  };
  const List inputs = {Random({1, 6, 1, 8}), Random({1, 2, 300, 8}), Random({1, 2, 300, 8}),
                       Random({300})};
  EXPECT_TRUE(BothPathsAgree(step, inputs));
  EXPECT_EQ(KernelsOf(CompileList(step, inputs), inputs), "simd:attention");
}

TEST(CachedAttention, AQueryThatAFiniteMaskHidesAllFromWeighsEveryKey) {
  for (const int64_t queries : {1, 20}) {
    const Tensor mask =
        where(arange(300) < unsqueeze(arange(queries), 1), 0, std::numeric_limits<float>::lowest());
    EXPECT_TRUE(BothPathsAgree(Decomposed, {Random({1, 2, queries, 8}), Random({1, 2, 300, 8}),
                                            Random({1, 2, 300, 8}), mask}));
  }
}

}  // namespace
}  // namespace isotrace
