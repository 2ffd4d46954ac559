// Cases that other tracers got wrong. Those about Jit are in tests/jit, and those about
// gradients in tests/transforms.
#include <stdexcept>

#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"

namespace isotrace {
namespace {

class EveryMode : public testing::TestWithParam<TraceMode> {
 protected:
  static TraceOptions Options() { return {.mode = GetParam()}; }
};

INSTANTIATE_TEST_SUITE_P(Cases, EveryMode, testing::ValuesIn(kTraceModes),
                         [](const auto& info) { return ModeName(info.param); });

const TraceOptions kSymbolic = {.mode = TraceMode::kSymbolic, .names = {"x"}};

TEST_P(EveryMode, AnIntermediateUsedAfterItsTraceSaysWhereItWasMade) {
  Tensor global;
  const int line = __LINE__ + 1;
  const auto function = [&](const Tensor& x) { return -(global = exp(x)); };
  Traced(Options(), function, Floats({0}));
  if (GetParam() == TraceMode::kReal) {
    EXPECT_EQ((global + 1).ToVector<float>(), std::vector<float>({2}));
    EXPECT_EQ(Traced({}, [&] { return global * 3; }).Call({})[0].item<float>(), 3);
    return;
  }
  const std::string place = absl::StrCat("made by exp at tests/tracer/cases_test.cc:", line);
  EXPECT_FAILS(global + 1, place, "escaped");
  EXPECT_FAILS(global.ToVector<float>(), place);
  EXPECT_ERROR(Trace([&] { return global; }), place);
  EXPECT_ERROR(Trace([](const Tensor& x) { return x; }, global), place);
}

TEST_P(EveryMode, TheTraceAfterOneThatThrewIsNormal) {
  const auto throws = [](const Tensor& x) -> Tensor {
    const NameScope scope("lost");
    sin(x);
    throw std::runtime_error("stop");
  };
  EXPECT_ERROR(Trace(Options(), throws, Floats({1})), "stop");
  const Program program = Traced(Options(), [](const Tensor& x) { return cos(x); }, Floats({1}));
  EXPECT_EQ(OpNames(program), "cos");
  EXPECT_EQ(program.graph().Find("cos")->scope(), "");
}

TEST_P(EveryMode, DropoutDrawsAnewOnEachRunAndMatchesEager) {
  const auto function = [](const Tensor& x) { return dropout(x, 0.5) + randn(x.shape()); };
  const Tensor x = Sample({64});
  manual_seed(3);
  const Tensor first = function(x), second = function(x);
  EXPECT_FALSE(Near(first, second));

  manual_seed(3);
  const Program program = Traced(Options(), function, x);
  EXPECT_TRUE(Near(program.Call({x})[0], first, 0));
  EXPECT_TRUE(Near(program.Call({x})[0], second, 0));
  EXPECT_ERROR(Trace(Options(), [] { manual_seed(1); }), "manual_seed cannot be traced");
}

TEST_P(EveryMode, OneTensorForTwoParametersMakesTwoPlaceholders) {
  const Tensor x = Floats({1, 2});
  const Program program =
      Traced(Options(), [](const Tensor& a, const Tensor& b) { return a - b; }, x, x);
  EXPECT_TRUE(Near(program.Call({Floats({5, 7}), Floats({1, 2})})[0], Floats({4, 5})));
}

TEST_P(EveryMode, AnArgumentThatIsAlsoClosedOverStaysBoth) {
  const Tensor x = Floats({1, 2});
  const Program program = Traced(Options(), [&](const Tensor& a) { return a - x; }, x);
  EXPECT_TRUE(Near(program.Call({Floats({5, 7})})[0], Floats({4, 5})));
}

TEST_P(EveryMode, AValueIsNeverFrozen) {
  const Tensor x = Floats({1, -2, 3});
  EXPECT_ERROR(Trace(
                   Options(), [](const Tensor& t) { return sum(t).item<float>() > 0 ? t : -t; }, x),
               "Cond");
  EXPECT_ERROR(Trace(Options(), [](const Tensor& t) { return item(sum(t)); }, x), "Cond");
  EXPECT_ERROR(Trace(
                   Options(), [](const Tensor& t) { return item(sum(t > 0)) > 1 ? t : -t; }, x),
               "u0 >= 2", "Cond");
  EXPECT_ERROR(Trace(
                   Options(), [](const Tensor& t) { return nonzero(t).size(0).value(); }, x),
               "depends on data");

  const Program program =
      Traced(Options(), [](const Tensor& t) { return arange(item(sum(t > 0))); }, x);
  EXPECT_TRUE(Near(program.Call({Floats({1, 1, 1})})[0], Ints({0, 1, 2})));
  EXPECT_TRUE(Near(program.Call({Floats({0, 0, 0})})[0], Ints({})));
}

TEST(Cases, SizesOfOneOrZeroOrEqualByChanceStillServeOthers) {
  const auto function = [](const Tensor& x, const Tensor& y) {
    return cat({flatten(transpose(x + sum(x, 1, true), 0, 1) * x.size(0)), y});
  };
  const Tensor x = Sample({3, 5}), y = Sample({7});
  for (const int64_t size : {0, 1, 4}) {
    const Program program = Traced(kSymbolic, function, Sample({size, size}), Sample({size}));
    EXPECT_TRUE(program.guards().empty()) << program;
    EXPECT_TRUE(Near(program.Call({x, y})[0], function(x, y)));
  }
}

TEST(Cases, ABatchOfOneInTwoInputsStaysABatch) {
  const auto function = [](const Tensor& x, const Tensor& mask) { return x * unsqueeze(mask, -1); };
  const Program program = Traced(kSymbolic, function, Sample({1, 1, 4}), Sample({1, 1}));
  const Tensor x = Sample({3, 2, 4}), mask = Sample({3, 2});
  EXPECT_TRUE(Near(program.Call({x, mask})[0], function(x, mask)));
}

TEST(Cases, ABranchOnASizeIsGuarded) {
  const Program program =
      Traced(kSymbolic, [](const Tensor& x) { return x.size(0) > 3 ? x * 2 : x; }, Sample({4}));
  EXPECT_TRUE(Near(program.Call({ones({9})})[0], full({9}, 2.0)));
  const absl::Status status = Catch([&] { program.Call({Sample({2})}); });
  EXPECT_EQ(status,
            absl::FailedPreconditionError("the guard s0 >= 4 fails, with s0 = 2 (size 0 of x)"));
}

TEST_P(EveryMode, ACheckInOneBranchBindsThatBranchAlone) {
  const auto checked = [](const Tensor& x) {
    Check(x.size(0) > 3);
    return x * 2;
  };
  const auto function = [&](const Tensor& x) {
    return Cond(sum(x) > 0, checked, [](const Tensor& y) { return -y; }, x);
  };
  EXPECT_TRUE(Near(function(-ones({2})), ones({2})));
  // The example need not pass the check either.
  const Program program = Traced(Options(), function, -ones({2}));
  EXPECT_TRUE(program.guards().empty());
  EXPECT_TRUE(Near(program.Call({-ones({2})})[0], ones({2})));
  EXPECT_TRUE(absl::IsFailedPrecondition(Catch([&] { program.Call({ones({2})}); })));
  if (GetParam() != TraceMode::kSymbolic) return;
  EXPECT_TRUE(Near(program.Call({ones({5})})[0], full({5}, 2.0)));
  EXPECT_FAILS(program.Call({ones({3})}), "s0 >= 4", "s0 = 3");
}

}  // namespace
}  // namespace isotrace
