// Users' modes and the ready ones.
#include "isotrace/tracer/modes.h"

#include <sstream>

#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"

namespace isotrace {
namespace {

template <typename Level>
class Names : public Level {
 public:
  Tensors Handle(const OpCall& call) override {
    seen += call.name() + " ";
    return Dispatch(call);
  }
  std::string seen;
};

TEST(Modes, SeeTheUsersCallOrWhatItTurnsInto) {
  class KeepsSilu : public Names<DispatchMode> {
    bool Keeps(const Op& op) const override { return op.name() == "silu"; }
  } keeps;
  Names<FunctionMode> function;
  Names<DispatchMode> dispatch;
  const Tensor x = Sample({2, 2});
  {
    // A function-level mode comes first, wherever it was pushed.
    const ModeScope first(function), second(dispatch), third(keeps);
    silu(linear(x, x));
  }
  sin(x);
  EXPECT_EQ(function.seen, "linear silu ");
  EXPECT_EQ(keeps.seen, "permute matmul silu ");
  EXPECT_EQ(dispatch.seen, "permute matmul sigmoid mul ");
}

TEST(Modes, MeetTheOpsOfASubgraphOnce) {
  const auto function = [](const Tensor& x) {
    return While([](const Tensor& y) { return y < 9; }, [](const Tensor& y) { return y * 2; }, x);
  };
  const Program program = Traced({}, function, Floats({1}));
  Names<DispatchMode> mode;
  const ModeScope scope(mode);
  function(Floats({1}));
  program.Invoke(Floats({1}));
  EXPECT_EQ(mode.seen, "lt mul while_loop lt mul while_loop ");
}

TEST(Modes, MustReturnOneResultForOne) {
  class Empty : public FunctionMode {
    Tensors Handle(const OpCall& /*call*/) override { return {}; }
  } mode;
  const ModeScope scope(mode);
  EXPECT_FAILS(sin(Sample({1})), "returned 0 results for sin");
}

// Runs each call by tracing it and calling the trace.
class ThroughTrace final : public FunctionMode {
 public:
  explicit ThroughTrace(TraceMode mode) : mode_(mode) {}
  Tensors Handle(const OpCall& call) override {
    const std::vector<Tensor> results =
        Verified(TraceCall(call, {.mode = mode_})).Call(ArgumentsOf(call));
    return {results.begin(), results.end()};
  }

 private:
  TraceMode mode_;
};

TEST(TraceCall, TakesEveryKindOfArgument) {
  const auto function = [](const Tensor& x) {
    const SymInt n = x.size(0);
    const std::vector<Tensor> parts =
        split_with_sizes(cat({x, x, ones({n + 1, 2})}), {n, 2 * n + 1});
    const Tensor normal = layer_norm(slice(parts[1], 0, {}, n), {2}, {}, Floats({1, 2}));
    return to(gelu(normal, "tanh") * n + 0.5, DType::kFloat64) + sum(nonzero(x > 0)) + full({}, n);
  };
  for (const TraceMode inner : kTraceModes) {
    ThroughTrace mode(inner);
    std::optional<ModeScope> scope(mode);
    const Tensor eager = function(Sample({3, 2}));
    const Program program = Traced({.mode = TraceMode::kSymbolic}, function, Sample({3, 2}));
    scope.reset();
    EXPECT_TRUE(Near(eager, function(Sample({3, 2}))));
    EXPECT_TRUE(Near(program.Invoke(Sample({5, 2})), function(Sample({5, 2}))));
  }
}

TEST(OpLogger, WritesALineForEachCall) {
  std::ostringstream log;
  OpLogger logger(log);
  const ModeScope scope(logger);
  const NameScope name("head");
  chunk(Sample({4}) * 2, 2);
  EXPECT_EQ(log.str(),
            "head: mul(f32[4], 2) -> f32[4]\nhead: chunk(f32[4], 2, 0) -> f32[2], f32[2]\n");
}

TEST(FlopCounter, CountsEagerAndTracedAlikeAndLeavesNoMark) {
  const auto function = [](const Tensor& x, const Tensor& w) {
    return sum(linear(x, w, select(w, 1, 0)));
  };
  const Tensor x = Sample({2, 3}), w = Sample({5, 3});
  const std::string alone = Traced({.mode = TraceMode::kSymbolic}, function, x, w).ToString();
  FlopCounter counter;
  const ModeScope scope(counter);
  function(x, w);
  EXPECT_EQ(counter.by_op().at("linear").flops, 2 * 2 * 3 * 5 + 10);
  EXPECT_EQ(counter.by_op().at("linear").bytes, 4 * (6 + 15 + 5 + 10));
  EXPECT_EQ(counter.total().flops, 80);
  EXPECT_EQ(Traced({.mode = TraceMode::kSymbolic}, function, x, w).ToString(), alone);
  EXPECT_EQ(counter.total().flops, 160);
  EXPECT_EQ(counter.total().calls, 6);
  EXPECT_TRUE(counter.complete());
  Traced({}, [](const Tensor& y) { return sin(masked_select(y, y > 0)); }, x);
  EXPECT_FALSE(counter.complete());
}

TEST(FlopCounter, CountsConvolutionsAndEachRowOfAScan) {
  FlopCounter counter;
  const ModeScope scope(counter);
  conv2d(Sample({1, 4, 5, 5}), Sample({6, 2, 3, 3}), {}, 1, 0, 1, 2);
  EXPECT_EQ(counter.total().flops, 2 * (6 * 3 * 3) * (2 * 3 * 3));
  const int64_t before = counter.total().flops;
  Scan([](const Tensor& carry, const Tensor& row) { return std::pair(carry + row, carry); },
       Sample({3}), Sample({7, 3}));
  EXPECT_EQ(counter.total().flops - before, 7 * 3);
}

TEST(NanFinder, NamesTheFirstOpThatGivesNan) {
  NanFinder finder;
  const ModeScope scope(finder);
  const int line = __LINE__ + 3;
  const auto function = [](const Tensor& x) {
    const NameScope name("loss");
    return exp(log(x - 1));
  };
  const std::string place = absl::StrCat("modes_test.cc:", line);
  EXPECT_TRUE(Near(function(Floats({3, 1})), Floats({2, 0})));
  EXPECT_FAILS(function(Floats({3, 0})), "log(f32[2]) in loss gives NaN at element 1", place);
  EXPECT_ERROR(Trace(function, Floats({3, 0})), "log(f32[2])", place);
  EXPECT_FAILS(Cond(Floats({1}) > 0, function, function, Floats({3, 0})), "log(f32[2])", place);
}

}  // namespace
}  // namespace isotrace
