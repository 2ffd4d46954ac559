// The stated limits, budgets, deadlines, cancellation and failed allocations.
#include <sys/resource.h>

#include <filesystem>
#include <latch>
#include <thread>

#include "absl/strings/str_join.h"
#include "isotrace/ir/parser.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/serving/memory_use.h"
#include "isotrace/tests/support/status.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

using enum absl::StatusCode;

std::string Repeated(std::string_view text, size_t count, std::string_view separator = "") {
  return absl::StrJoin(std::vector(count, text), separator);
}

testing::AssertionResult Exceeds(const absl::Status& status, const std::string& what) {
  if (status.code() != kResourceExhausted) return testing::AssertionFailure() << status;
  return IsError(status, {"too many " + what + ": the limit is "});
}

absl::Status Parse(std::string_view statements) {
  return ParseGraph(absl::StrCat("graph {", statements, " return () }")).status();
}

TEST(Limits, OnRank) {
  const auto of_rank = [](size_t rank) { return "input x: f32[" + Repeated("1", rank, ",") + "]"; };
  EXPECT_TRUE(Parse(of_rank(64)).ok());
  EXPECT_TRUE(Exceeds(Parse(of_rank(65)), "dimensions in a tensor"));
  const Tensor highest = ones(Shape(64, 1)) + 1;
  EXPECT_EQ(highest.item<int>(), 2);
  EXPECT_TRUE(Exceeds(Catch([&] { unsqueeze(highest, 0); }), "dimensions in a tensor"));
}

TEST(Limits, OnBytesHoldForEmptyTensorsAndOverflowToo) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_EQ(ByteCount({DType::kFloat32, {int64_t{1} << 38}}), size_t{1} << 40);
  for (const Shape& shape : {Shape{(int64_t{1} << 38) + 1}, {kHuge, kHuge}, {0, kHuge, kHuge}}) {
    EXPECT_TRUE(Exceeds(Catch([&] { Tensor::Uninitialized({DType::kFloat32, shape}); }),
                        "bytes in a tensor"));
    EXPECT_EQ(Catch([&] { ones(shape); }).code(), kResourceExhausted);
  }
}

TEST(Limits, OnSubgraphs) {
  const auto nested = [](size_t depth) {
    return "input p: bool[]" + Repeated(" c = cond(p, graph { input p: bool[]", depth) +
           Repeated(" return () }, graph { input p: bool[] return () }, [p])", depth);
  };
  EXPECT_TRUE(Parse(nested(64)).ok());
  EXPECT_TRUE(Exceeds(Parse(nested(65)), "levels of subgraphs"));
  EXPECT_TRUE(Exceeds(Parse(nested(100'000)), "levels of subgraphs"));
}

TEST(Limits, OnExpressionsLetTheDeepestParseBack) {
  Graph graph;
  const Symbol n("n"), m("m");
  graph.AddPlaceholder("x", {DType::kFloat32, {n, m}});
  SymInt size = n;
  int depth = 0;
  const absl::Status status = Catch([&] {
    for (; depth < 1000; ++depth) size = (1 - 3 * size) / m;
  });
  EXPECT_TRUE(Exceeds(status, "levels in a size expression"));
  EXPECT_EQ(depth, 256);
  graph.SetOutputs({graph.Literal(size)});
  EXPECT_EQ(ValueOrThrow(ParseGraph(graph.ToString())).ToString(), graph.ToString());
  EXPECT_TRUE(Exceeds(Parse("guard " + Repeated("-", 100'000)), "levels in a size expression"));
  EXPECT_TRUE(Exceeds(Parse("guard 0 < " + Repeated("(a + b + c + d)", 40, "*")),
                      "parts in a size expression"));
}

TEST(Limits, OnTextAndWindows) {
  EXPECT_TRUE(Exceeds(ParseGraph(std::string(100'000'001, ' ')).status(),
                      "bytes in a header or a graph's text"));
  EXPECT_TRUE(Exceeds(Parse("input x: f32[1, 1, 4] y = avg_pool(x, [1], [2000000000], [0])"),
                      "elements in a window's parameter"));
}

TEST(Limits, OnNodes) {
  if (kSanitized) GTEST_SKIP() << "four million nodes take too much memory";
  Graph graph;
  const absl::Status status = Catch([&] {
    for (int i = 0; i < 5'000'000; ++i) graph.AddPlaceholder("x", {});
  });
  EXPECT_TRUE(Exceeds(status, "nodes in a graph"));
  EXPECT_EQ(graph.size(), 1 << 22);
}

TEST(Guards, ThatWaitForAnItemLetNoKernelOverrun) {
  const auto run = [](std::string_view calls, int64_t length) {
    const Program program = ValueOrThrow(
        Program::Parse(absl::StrCat(R"(graph {
      symbol u in [-inf, inf]
      input x: f32[s]  input y: f32[t]  input i: i64[]
      guard u == s  guard u == t)",
                                    calls, " n = item(i) : number[u] return (a, b) }")));
    return ValueOrThrow(Compile(program))
        .Run({ones({1 << 20}), ones({length}), full({}, 1 << 20, DType::kInt64)});
  };
  for (const char* calls : {" a = add(x, y) b = neg(a)", " a = neg(x) b = neg(y)",
                            " a = neg(x) b = slice_scatter(x, y, 0, none, none, 1)"}) {
    EXPECT_FALSE(run(calls, 2).ok()) << calls;
    EXPECT_TRUE(run(calls, 1 << 20).ok()) << calls;
  }
}

// Its bodies have no kernel at all.
Program Endless() {
  return ValueOrThrow(Program::Parse(R"(graph {
    input p: bool[]
    loop = while_loop(graph { input p: bool[] return (p) }, graph { input p: bool[] return (p) },
                      [p], carries=1)
    last = getitem(loop, 0)
    return (last)
  })"));
}

RunLimits Soon() { return {.deadline = absl::Now() + absl::Milliseconds(20)}; }

TEST(RunLimits, ADeadlineStopsAnEndlessWhileOnEveryPath) {
  const Executable executable = ValueOrThrow(Compile(Endless()));
  const List yes = {ones({}, DType::kBool)};
  EXPECT_EQ(executable.Run(yes, Soon()).status().code(), kDeadlineExceeded);
  EXPECT_TRUE(executable.Run({zeros({}, DType::kBool)}).ok());

  const ListFunction count = [](const List& in) -> List {
    return {While([](const Tensor& x) { return x >= 0; }, [](const Tensor& x) { return x * 1; },
                  in[0])};
  };
  for (const ListFunction& function :
       {count, ListFunction(Jit(count)),
        ListFunction([&](const List&) { return Endless().Call(yes); })}) {
    const Tensor one = ones({});
    const LimitScope scope(Soon());
    EXPECT_EQ(Catch([&] { function({one}); }).code(), kDeadlineExceeded);
  }
}

TEST(RunLimits, ADeadlineStopsAScanOverEmptyRows) {
  const Program program = ValueOrThrow(Program::Parse(R"(graph {
    input x: u8[n, 0]
    all = scan(graph { input row: u8[0] return (row) }, [x], carries=0, scanned=1, reverse=false)
    rows = getitem(all, 0)
    return (rows)
  })"));
  const Tensor rows = Tensor::Uninitialized({DType::kUInt8, {int64_t{1} << 40, 0}});
  EXPECT_EQ(ValueOrThrow(Compile(program)).Run({rows}, Soon()).status().code(), kDeadlineExceeded);
}

TEST(RunLimits, AnotherThreadCancelsOneRunAndNoOther) {
  const Executable executable = ValueOrThrow(Compile(Endless()));
  std::latch started(1);
  std::jthread runner([&](const std::stop_token& stop) {
    const Tensor yes = ones({}, DType::kBool);
    started.count_down();
    EXPECT_EQ(executable.Run({yes}, {.stop = stop}).status().code(), kCancelled);
  });
  started.wait();
  EXPECT_EQ(executable.Run({ones({}, DType::kBool)}, Soon()).status().code(), kDeadlineExceeded);
  runner.request_stop();
  EXPECT_TRUE(executable.Run({zeros({}, DType::kBool)}).ok());
}

TEST(RunLimits, AJitCallStopsWaitingForAnotherThreadsTrace) {
  std::latch tracing(1), gave_up(1);
  const auto jitted = Jit(ListFunction([&](const List& in) {
    tracing.count_down();
    gave_up.wait();
    return in;
  }));
  const List inputs = {Random({2})};
  const std::jthread first([&] { jitted(inputs); });
  tracing.wait();
  const LimitScope scope(Soon());
  EXPECT_EQ(Catch([&] { jitted(inputs); }).code(), kDeadlineExceeded);
  gave_up.count_down();
}

TEST(RunLimits, AStopComesBetweenKernels) {
  std::stop_source source;
  const CustomOp stop(
      "stop(Tensor self)", [](const Signature& call) { return Types{call.inputs[0]}; },
      [&](const Tensor& x) { return source.request_stop(), x; });
  const List inputs = {Random({40})};
  const Executable executable =
      CompileList([&](const List& in) -> List { return {exp(Apply(stop, in[0]))}; }, inputs);
  EXPECT_EQ(executable.Run(inputs, {.stop = source.get_token()}).status().code(), kCancelled);
  EXPECT_TRUE(executable.Run(inputs).ok());
}

TEST(RunLimits, ARunThatIsTooLateKeepsItsDonatedInputs) {
  List state = {Random({40})};
  const Program program = TraceList([](const List& in) -> List { return {in[0] + 1}; }, state);
  const Executable executable = ValueOrThrow(Compile(program));
  const RunLimits late = {.deadline = absl::InfinitePast()};
  ASSERT_TRUE(executable.Run(state).ok());
  EXPECT_EQ(executable.Run(std::move(state), late).status().code(), kDeadlineExceeded);
  EXPECT_EQ(state.size(), 1);  // NOLINT(bugprone-use-after-move): it must not have been taken.
  const LimitScope scope(late);
  EXPECT_EQ(Compile(program).status().code(), kDeadlineExceeded);
}

TEST(RunLimits, ABudgetCountsTheArenaAndTheResultsWarmOrCold) {
  const List inputs = {Random({100, 100})};
  const Executable executable =
      CompileList([](const List& in) -> List { return {cumsum(flip(in[0], 0), 1)}; }, inputs);
  const Executable twin = ValueOrThrow(Compile(executable.program()));
  RunOrThrow(twin, inputs);
  constexpr size_t kTensor = 100 * 100 * sizeof(float);
  ASSERT_GE(twin.statistics().arena_bytes, kTensor);
  const size_t needed = twin.statistics().arena_bytes + kTensor;
  for (int run = 0; run < 2; ++run) {
    const absl::Status status = executable.Run(inputs, {.memory_bytes = needed - 1}).status();
    EXPECT_EQ(status.code(), kResourceExhausted);
    EXPECT_TRUE(IsError(status, {absl::StrCat("memory budget of ", needed - 1, " bytes")}));
    EXPECT_TRUE(executable.Run(inputs, {.memory_bytes = needed}).ok());
  }
}

TEST(RunLimits, ABudgetGetsBackWhatIsFreedAndBindsInnerScopes) {
  const auto floats = [](int64_t count) {
    return Tensor::Uninitialized({DType::kFloat32, {count}});
  };
  Tensor survivor;
  {
    const LimitScope outer({.memory_bytes = 1000});
    for (int i = 0; i < 10; ++i) floats(250);
    survivor = floats(100);
    const LimitScope inner({.memory_bytes = 2000});
    EXPECT_FAILS(floats(151), "budget of 1000 bytes", "the 400 in use");
    std::jthread([held = floats(150)]() mutable { held = {}; }).join();
    floats(150);
  }
  EXPECT_EQ(floats(1000).size(0).value(), 1000);
}

TEST(Threads, OfOneHoldForFoldingConstantsToo) {
  const Tensor table = Random({1 << 18});
  const Program program =
      TraceList([&](const List& in) -> List { return {in[0] + exp(table)}; }, {table});
  // A new thread has no team yet.
  std::jthread([&] {
    const auto threads = [] {
      return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    };
    const auto before = threads();
    RunOrThrow(ValueOrThrow(Compile(program, {.threads = 1})), {table});
    EXPECT_LE(threads(), before);
  }).join();
}

TEST(AllocationDeathTest, AFailedAllocationIsAStatus) {
  if (kSanitized) GTEST_SKIP() << "a sanitizer needs its address space";
  const auto grow = [](const List& in) -> List {
    const Tensor square = cumsum(expand(in[0], {in[0].size(0), in[0].size(0)}), 0);
    return {square, sum(square)};
  };
  const Program whole = TraceList(grow, {Random({4})}, {.mode = TraceMode::kSymbolic});
  const Program total = TraceList([&](const List& in) -> List { return {grow(in)[1]}; },
                                  {Random({4})}, {.mode = TraceMode::kSymbolic});
  const List large = {Random({1 << 15})}, small = {ones({3})};
  const auto starve = [&] {
    const rlim_t bytes = MemoryUse::Now().mapped + (rlim_t{256} << 20);
    const rlimit limit = {bytes, bytes};
    bool clean = setrlimit(RLIMIT_AS, &limit) == 0;
    for (const Program& program : {whole, total}) {
      const Executable executable = ValueOrThrow(Compile(program, {.threads = 1}));
      clean &= executable.Run(large).status().code() == kResourceExhausted;
      clean &= Catch([&] { program.Call(large); }).code() == kResourceExhausted;
      clean &= RunOrThrow(executable, small).back().item<int>() == 18;
    }
    clean &= Catch([] { return std::vector<char>(size_t{1} << 32); }).status().code() ==
             kResourceExhausted;
    return clean ? 7 : 1;
  };
  EXPECT_EXIT(_exit(starve()), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace isotrace
