// What a run costs once its plan exists.
#include <atomic>
#include <cstddef>

#include "gmock/gmock.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/ops.h"

namespace {
std::atomic<int> allocations = 0;
}  // namespace

// These take the place of glibc's, so that allocations in C libraries and in operator new count
// too.
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);
void* malloc(size_t bytes) noexcept { return ++allocations, __libc_malloc(bytes); }
void* memalign(size_t alignment, size_t bytes) noexcept {
  return ++allocations, __libc_memalign(alignment, bytes);
}
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }
}

namespace isotrace {
namespace {

using testing::HasSubstr;

ListFunction Network() {
  return [filter = Random({32, 32, 3, 3}) / 16, each = Random({32, 1, 3, 3}) / 4,
          table = Random({50, 32}), weight = Random({32, 32}) / 8](const List& in) -> List {
    const Tensor image = relu(conv2d(conv2d(in[0], filter, {}, 1, 1), each, {}, 1, 1, 1, 32));
    const Tensor x = transpose(flatten(max_pool2d(image, 2), 2), 1, 2) + embedding(table, in[1]);
    const Tensor y = scaled_dot_product_attention(linear(x, weight), x, x, in[1] > 0);
    return {layer_norm(gelu(linear(y, weight)) + x, {32}), mean(y, 1)};
  };
}

List Inputs() { return {Random({1, 32, 24, 24}), remainder(arange(144), 50)}; }

TEST(WarmRunTest, RunIntoAllocatesNothingAndRunOnlyItsResults) {
  const List inputs = Inputs();
  for (const int threads : {1, 2}) {
    const Executable executable = CompileList(Network(), inputs, {.threads = threads});
    const List expected =
        OnReference([&](const List& in) { return executable.program().Call(in); }, inputs);
    List outputs;
    for (int warming = 0; warming < 2; ++warming)
      ASSERT_TRUE(executable.RunInto(inputs, outputs).ok());
    const int before = allocations;
    const bool ran = executable.RunInto(inputs, outputs).ok();
    const int into = allocations - before;
    const bool ran_too = executable.Run(inputs).ok();
    const int returning = allocations - before;
    EXPECT_TRUE(ran && ran_too);
    EXPECT_EQ(into, 0);
    // The list, and for each tensor its description, its memory and that memory's count of owners.
    EXPECT_EQ(returning, 1 + 2 * 3);
    EXPECT_TRUE(Agree(outputs, expected, 1e-4));
  }
}

TEST(WarmRunTest, RunIntoNeverChangesATensorThatIsStillHeld) {
  const ListFunction step = [](const List& in) -> List { return {flip(in[0], 0) + 1, in[0]}; };
  const List start = {Random({40}), Random({40})};
  const Executable executable = CompileList(step, start);
  List state = {start[0] * 1, Random({40})};
  const Tensor held = state[0];
  for (int i = 0; i < 4; ++i) ASSERT_TRUE(executable.RunInto(state, state).ok());
  EXPECT_TRUE(Agree({held}, {start[0]}, 0));
  EXPECT_TRUE(Agree(state, {start[0] + 4, flip(start[0], 0) + 3}));
  const List before = state;
  EXPECT_FALSE(executable.RunInto({start[0]}, state).ok());
  EXPECT_TRUE(state[0].Is(before[0]));
}

TEST(WarmRunTest, ADonatedCacheIsUpdatedInPlaceWithOnePlan) {
  const ListFunction step = [](const List& in) -> List {
    const Tensor cache = index_copy(in[0], 1, in[1], in[2]);
    return {cache, scaled_dot_product_attention(in[2], cache, cache, arange(64) <= in[1])};
  };
  Tensor cache = Random({2, 64, 16});
  const void* address = cache.data();
  const Executable executable = CompileList(step, {cache, arange(1), Random({2, 1, 16})});
  for (int position = 0; position < 5; ++position) {
    List inputs = {std::move(cache), arange(position, position + 1), Random({2, 1, 16})};
    const List expected = OnReference(step, inputs);
    const List results = RunOrThrow(executable, std::move(inputs));
    EXPECT_TRUE(Agree(results, expected));
    cache = results[0];
    EXPECT_EQ(cache.data(), address);
  }
  EXPECT_EQ(executable.statistics().cached_plans, 1);
}

TEST(WarmRunTest, ALoopsTurnsAllocateNothing) {
  const Tensor weight = Random({16, 16}) / 4;
  const ListFunction loops = [&](const List& in) -> List {
    const auto cell = [&](const Tensor& h, const Tensor& x) {
      return std::pair(tanh(linear(h, weight) + x), h);
    };
    const auto goes_on = [&](const Tensor& count) { return count < sum(ones_like(in[0])); };
    const auto next = [](const Tensor& count) { return count + 1; };
    return {Scan(cell, zeros({2, 16}), in[0]).second, While(goes_on, next, zeros({}))};
  };
  const auto allocations_for = [&](int64_t length) {
    const List inputs = {Random({length, 2, 16})};
    const Executable executable = CompileList(loops, inputs, {.threads = 1});
    RunOrThrow(executable, inputs);
    const int before = allocations;
    RunOrThrow(executable, inputs);
    return allocations - before;
  };
  EXPECT_EQ(allocations_for(100), allocations_for(3));
}

TEST(WarmRunTest, TheProfileCountsEachStepsWork) {
  const Tensor weight = Random({48, 32});
  const List inputs = {Random({10, 32})};
  const Executable executable =
      CompileList([&](const List& in) -> List { return {exp(linear(in[0], weight))}; }, inputs);
  const std::vector<StepProfile> steps = ValueOrThrow(executable.Profile(inputs));
  ASSERT_EQ(steps.size(), 2);
  EXPECT_EQ(steps[0].result, "f32[10, 48]");
  EXPECT_EQ(steps[0].flops, 2 * 10 * 48 * 32);
  EXPECT_EQ(steps[0].bytes, 4 * (10 * 32 + 48 * 32 + 10 * 48));
  EXPECT_EQ(steps[0].start, 0);
  EXPECT_GT(steps[1].start, 0);

  const std::vector<StepProfile> made_up = {{"a b", "k", "f32[2]", 0, 0.002, 4e6, 6e6},
                                            {"c", "k", "f32[2]", 0.002, 0.006, 4e6, 2e6}};
  EXPECT_THAT(ProfileTable(made_up),
              testing::ContainsRegex("2.000 +25.0 +2.0 +3.0 +k +f32.2. +a b"));
  EXPECT_THAT(ProfileTable(made_up), testing::ContainsRegex("8.000 +100.0 +1.0 +1.0 +k +2 steps"));
  EXPECT_THAT(ChromeTrace(made_up), HasSubstr(R"("ts": 2000.000, "dur": 6000.000)"));
}

}  // namespace
}  // namespace isotrace
