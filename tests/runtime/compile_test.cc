#include "isotrace/runtime/compile.h"

#include <unistd.h>

#include <thread>

#include "gmock/gmock.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using testing::HasSubstr;
using testing::Not;

const TraceOptions kAnyRows = {.mode = TraceMode::kSymbolic,
                               .names = {"x"},
                               .dims = {{"x_0", {Dim::Named("rows"), Dim::Static()}}}};

ListFunction Layer(int64_t width) {
  return [weight = Random({width, width}) / 8, bias = Random({width})](const List& in) -> List {
    return {layer_norm(gelu(linear(in[0], weight, bias)) + in[0], {weight.size(0)}, bias, bias)};
  };
}

Executable CompileForAnyRows(const ListFunction& function, int64_t width,
                             const CompileOptions& options = {}) {
  return ValueOrThrow(Compile(TraceList(function, {Random({4, width})}, kAnyRows), options));
}

TEST(CompileTest, ALayerIsTwoKernelsWithOnePackedCopyForAllSizes) {
  const Executable layer = CompileForAnyRows(Layer(128), 128);
  EXPECT_EQ(KernelsOf(layer, {Random({7, 128})}), "simd:gemm simd:fused");
  EXPECT_THAT(KernelsOf(layer, {Random({600, 128})}), Not(HasSubstr("ref")));
  EXPECT_EQ(layer.statistics().packed_weight_bytes, 128 * 128 * sizeof(float));
}

TEST(CompileTest, ASliceOfWeightsThatFollowsTheSizesIsNotPacked) {
  const Tensor weight = Random({32, 64});
  const Executable executable = CompileForAnyRows(
      [&](const List& in) -> List { return {matmul(in[0], slice(weight, 1, 0, in[0].size(0)))}; },
      32);
  EXPECT_EQ(KernelsOf(executable, {Random({40, 32})}), "simd:gemm");
  EXPECT_EQ(executable.statistics().packed_weight_bytes, 0);
}

TEST(CompileTest, SplittingAndJoiningHeadsCopiesNothing) {
  const auto attend = [](const List& in) -> List {
    const Tensor heads = transpose(unflatten(in[0], 2, {4, 8}), 1, 2);
    return {flatten(transpose(scaled_dot_product_attention(heads, heads, heads), 1, 2), 2)};
  };
  const List inputs = {Random({2, 9, 32})};
  EXPECT_EQ(KernelsOf(CompileList(attend, inputs), inputs), "simd:attention");
}

TEST(CompileTest, FoldsConstantsButNotViewsGrowthOrErrors) {
  const Tensor table = Random({600});
  const Tensor outside = Tensor::FromVector<int64_t>({600});
  const List inputs = {Random({600})};
  const auto kernels = [&](const ListFunction& function) {
    return KernelsOf(CompileList(function, inputs), inputs);
  };
  EXPECT_EQ(kernels([&](const List& in) -> List { return {in[0] * cumsum(flip(table, 0), 0)}; }),
            "simd:fused");
  EXPECT_EQ(kernels([&](const List&) -> List { return {unsqueeze(table, 1) * table}; }),
            "simd:fused");
  const Executable failing =
      CompileList([&](const List&) -> List { return {index_select(table, 0, outside)}; }, inputs);
  EXPECT_THAT(failing.Run(inputs).status().message(), HasSubstr("index 600"));
}

TEST(CompileTest, ReportsEachPassThatChangesTheGraphAndRefusesBadOptions) {
  const Program program = TraceList(
      [](const List& in) -> List {
        exp(in[0]);
        return {transpose(sin(in[0]) * 1 + sin(in[0]) + exp(ones({4})), 0, 1)};
      },
      {Random({4, 4})});
  std::string passes;
  const auto note = [&](std::string_view name, const Graph&) {
    absl::StrAppend(&passes, name, " ");
  };
  ASSERT_TRUE(Compile(program, {.on_pass = note}).ok());
  EXPECT_EQ(passes,
            "open_composites dead_code common_subexpressions simplify fold_constants dead_code ");
  EXPECT_THAT(Compile(program, {.disabled = {"fusion"}}).status().message(), HasSubstr("'fusion'"));
  EXPECT_THAT(Compile(program, {.threads = -1}).status().message(), HasSubstr("threads"));
  EXPECT_THAT(Compile(program, {.cached_plans = 0}).status().message(), HasSubstr("cached_plans"));
}

TEST(CompileTest, BadInputsGetTheErrorsOfCall) {
  const Program program =
      TraceList([](const List& in) -> List { return {in[0].size(0) > 3 ? in[0] * 2 : in[0]}; },
                {Random({4, 8})}, kAnyRows);
  const Executable executable = ValueOrThrow(Compile(program));
  for (const List& inputs : {List{}, List{Random({4, 8}), Random({4, 8})}, List{Random({4, 9})},
                             List{Random({2, 8})}, List{Random({32})}, List{Tensor()},
                             List{zeros({4, 8}, DType::kInt64)}, List{Tensor::Number(1)}}) {
    const absl::Status expected = Catch([&] { program.Call(inputs); });
    ASSERT_FALSE(expected.ok());
    EXPECT_EQ(executable.Run(inputs).status(), expected);
  }
  EXPECT_EQ(executable.statistics().cached_plans, 0);
}

TEST(CompileTest, AResultTooLargeToAllocateIsAnError) {
  for (const int64_t size : {int64_t{1} << 25, int64_t{1} << 40}) {
    const Executable executable = CompileList(
        [&](const List& in) -> List { return {cumsum(expand(in[0], {size, size}), 0)}; },
        {Random({})});
    EXPECT_EQ(executable.Run({Random({})}).status().code(), absl::StatusCode::kResourceExhausted);
  }
}

TEST(CompileTest, KeepsABoundedNumberOfPlans) {
  const ListFunction layer = Layer(16);
  const Executable executable = CompileForAnyRows(layer, 16, {.cached_plans = 4});
  for (int call = 0; call < 40; ++call) {
    const List inputs = {Random({call % 13, 16})};
    ASSERT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(layer, inputs), 1e-5));
  }
  EXPECT_EQ(executable.statistics().cached_plans, 4);
}

TEST(CompileTest, EightThreadsGetTheNumbersThatOneDoes) {
  const ListFunction layer = Layer(64);
  const Executable executable = CompileForAnyRows(layer, 64, {.cached_plans = 2});
  const std::vector<List> inputs = {{Random({1, 64})}, {Random({30, 64})}, {Random({300, 64})}};
  std::vector<List> expected;
  for (const List& input : inputs) expected.push_back(RunOrThrow(executable, input));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int call = thread; call < thread + 9; ++call) {
        EXPECT_TRUE(Agree(RunOrThrow(executable, inputs[call % 3]), expected[call % 3], 0));
      }
    });
  }
}

TEST(CompileDeathTest, RunsInAChildOfFork) {
  const Executable executable = CompileForAnyRows(Layer(64), 64, {.threads = 2});
  const List inputs = {Random({600, 64})};
  const List expected = RunOrThrow(executable, inputs);
  EXPECT_EXIT((alarm(30), _exit(Agree(RunOrThrow(executable, inputs), expected, 0) ? 7 : 1)),
              testing::ExitedWithCode(7), "");
}

TEST(CompileTest, ReplaysUnderAModeAndOnTensorsWithNoData) {
  const ListFunction layer = Layer(16);
  const Executable executable = CompileForAnyRows(layer, 16);
  const List inputs = {Random({5, 16})};
  const auto run = [&](const List& in) { return RunOrThrow(executable, in); };
  EXPECT_EQ(TraceList(run, inputs).ToString(), TraceList(layer, inputs).ToString());
  EXPECT_FALSE(run({Tensor::Fake(DType::kFloat32, {5, 16})})[0].has_data());
}

TEST(CompileTest, NeverFreezesAValueOfAnEnclosingTrace) {
  const Program outer = TraceList(
      [](const List& in) {
        const auto inner = [&](const List& y) -> List { return {y[0] + exp(in[0])}; };
        return RunOrThrow(CompileList(inner, {in[0]}), {in[0]});
      },
      {Random({20})}, {.mode = TraceMode::kReal});
  const Tensor x = Random({20});
  EXPECT_TRUE(Agree(outer.Call({x}), {x + exp(x)}));
}

TEST(CompileTest, SizesThatDependOnDataAreBoundWhenKnown) {
  const auto positives = [](const List& in) -> List {
    const Tensor chosen = masked_select(in[0], in[0] > 0);
    Check(chosen.size(0) <= 100);
    return {exp(chosen) / chosen.size(0), in[0] * 2, Tensor::Number(chosen.size(0) + 1)};
  };
  const Executable executable = CompileForAnyRows(positives, 8);
  for (const Tensor& x : {Random({4, 8}), Random({4, 8}), -ones({4, 8}), Random({9, 8})}) {
    EXPECT_TRUE(Agree(RunOrThrow(executable, {x}), OnReference(positives, {x})));
  }
  EXPECT_EQ(executable.Run({ones({20, 8})}).status().code(), absl::StatusCode::kFailedPrecondition);
}

TEST(CompileTest, DrawsTheNumbersThatEagerDoes) {
  const auto noisy = [](const List& in) -> List {
    rand({3});
    return {dropout(exp(in[0]), 0.5) + randn(in[0].shape()), rand({70'000})};
  };
  const List inputs = {Random({40})};
  const Executable executable = CompileList(noisy, inputs);
  manual_seed(5);
  const List first = OnReference(noisy, inputs);
  const List second = OnReference(noisy, inputs);
  manual_seed(5);
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), first));
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), second));
}

TEST(CompileTest, RunsCustomOpsAndOpensLeaves) {
  const CustomOp halves(
      "halves(Tensor self) -> Tensor[]",
      [](const Signature& call) { return Types{call.inputs[0], call.inputs[0]}; },
      [](const Tensor& x) { return List{relu(x), x}; });
  const CompositeOp leaf("leaf(Tensor self)", [](const Tensor& x) { return tanh(x) * 3; });
  const auto function = [&](const List& in) -> List {
    const Tensors parts = ApplyAll(halves, sin(in[0]));
    return {Apply(leaf, parts[0]) - parts[1], gelu(to(parts[1], DType::kFloat64))};
  };
  EXPECT_TRUE(BothPathsAgree(function, {Random({50})}));
}

TEST(CompileTest, CompilesNestedControlFlowWithPackedWeights) {
  const Program program = ValueOrThrow(Program::Parse(R"(graph {
    input h: f32[n, 16]
    input rows: f32[t, n, 16]
    capture w: f32[16, 16]
    scanned = scan(graph {
      input h: f32[n, 16]
      input x: f32[n, 16]
      input w: f32[16, 16]
      total = sum(x, [], false)
      positive = gt(total, 0)
      chosen = cond(positive, graph {
        input h: f32[n, 16]
        input w: f32[16, 16]
        m = linear(h, w, none)
        return (m)
      }, graph {
        input h: f32[n, 16]
        input w: f32[16, 16]
        return (h)
      }, [h, w])
      mixed = getitem(chosen, 0)
      added = add(mixed, x)
      next = tanh(added)
      return (next, total)
    }, [h, rows, w], carries=1, scanned=1, reverse=false)
    last = getitem(scanned, 0)
    totals = getitem(scanned, 1)
    looped = while_loop(graph {
      input y: f32[n, 16]
      squares = mul(y, y)
      norm = sum(squares, [], false)
      small = lt(norm, 1e4)
      return (small)
    }, graph {
      input y: f32[n, 16]
      doubled = mul(y, 2)
      return (doubled)
    }, [last], carries=1)
    grown = getitem(looped, 0)
    return (last, totals, grown)
  })",
                                                      {Random({16, 16}) / 8}));
  const Executable executable = ValueOrThrow(Compile(program));
  for (const auto& [n, t] : {std::pair{3, 9}, {1, 0}, {5, 4}}) {
    const List inputs = {Random({n, 16}), Random({t, n, 16})};
    const List expected = OnReference([&](const List& in) { return program.Call(in); }, inputs);
    EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), expected, 1e-5));
  }
  EXPECT_GT(executable.statistics().packed_weight_bytes, 0);
}

TEST(CompileTest, ALongChainNeedsNoRecursion) {
  const auto chain = [](const List& in) -> List {
    Tensor x = in[0];
    for (int i = 0; i < 10'000; ++i) x = transpose(x + 1, 0, 1);
    return {x};
  };
  const List inputs = {zeros({2, 2})};
  EXPECT_EQ(RunOrThrow(CompileList(chain, inputs), inputs)[0].ToVector<float>()[3], 10'000);
}

}  // namespace
}  // namespace isotrace
