// Isolation where the enclosing levels are tapes, tangents and batches.
#include <functional>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using T = const Tensor&;
using Function = std::function<Tensor(T)>;

// Each transform takes a function that works element by element.
Function Reverse(const Function& f) {
  return Grad([f](T x) { return sum(f(x)); });
}
Function Forward(const Function& f) {
  return [f](T x) { return Jvp(f, x, ones_like(x)).second; };
}
Function Batched(const Function& f) { return Vmap(f); }

constexpr auto kTransforms = {Reverse, Forward, Batched};

Tensor Cube(T x) { return x * x * x; }

class InsideTransforms : public testing::TestWithParam<TraceMode> {
 protected:
  static TraceOptions Inner() { return {.mode = GetParam()}; }

  const Tensor x_ = Sample({2, 3});
};

TEST_P(InsideTransforms, ATraceLeavesNoMark) {
  const Function with_trace = [](T x) {
    const Tensor y = x * x;
    Traced(Inner(), [&](T v) { return Reverse(Cube)(v * y) + rand({}); }, x);
    return y * x;
  };
  for (const TraceMode mode : kTraceModes) {
    for (const auto outer : kTransforms) {
      for (const auto inner : kTransforms) {
        EXPECT_EQ(Traced({.mode = mode}, outer(inner(with_trace)), x_).ToString(),
                  Traced({.mode = mode}, outer(inner(Cube)), x_).ToString());
      }
    }
  }
}

// A tape holds on to the operands of what it records.
TEST_P(InsideTransforms, ATraceAddsNothingToTheTape) {
  for (const bool isolated : {true, false}) {
    const Tensor operand = Sample({2, 3});
    Reverse([&](T x) {
      Traced({.mode = GetParam(), .isolated = isolated}, [&](T v) { return v * operand; }, x);
      EXPECT_EQ(operand.IsSoleOwner(), isolated);
      return x;
    })(x_);
  }
}

TEST_P(InsideTransforms, CallingAProgramIsTransformedCapturesIncluded) {
  const Function through_program = [](T x) {
    const Tensor closed_over = x * x;
    return Traced(Inner(), [&](T v) { return v * closed_over; }, x).Invoke(x);
  };
  for (const auto outer : kTransforms) {
    for (const auto inner : kTransforms) {
      EXPECT_TRUE(Near(outer(inner(through_program))(x_), outer(inner(Cube))(x_)));
    }
  }
}

TEST_P(InsideTransforms, ATraceThatIsNotIsolatedIsRecorded) {
  const auto leaking = [](bool isolated) -> Function {
    return [isolated](T x) {
      Tensor y;
      Traced({.mode = GetParam(), .isolated = isolated}, [&](T v) { y = Cube(v); }, x);
      return y;
    };
  };
  for (const auto transform : kTransforms) {
    EXPECT_TRUE(Near(transform(leaking(false))(x_), transform(Cube)(x_)));
    EXPECT_FAILS(transform(leaking(true))(x_), "made by mul");
  }
}

INSTANTIATE_TEST_SUITE_P(Modes, InsideTransforms, testing::ValuesIn(kTraceModes),
                         [](const auto& info) { return ModeName(info.param); });

TEST(NestedTapes, AnOpReachesEveryLevel) {
  const Tensor x = Sample({3});
  EXPECT_TRUE(Near(Reverse(Cube)(x), 3 * x * x));
  EXPECT_TRUE(Near(Reverse(Reverse(Cube))(x), 6 * x));
  EXPECT_TRUE(Near(Reverse(Reverse(Reverse(Cube)))(x), full({3}, 6.0)));
}

TEST(NestedTapes, AnEnclosingTraceGetsEachOpOnceAndNoAlias) {
  const auto sine = [](T x) { return sin(x); };
  const auto under_two = [&](T x) { return Vjp([&](T y) { return Vjp(sine, y).first; }, x).first; };
  EXPECT_EQ(OpNames(Traced({}, under_two, Sample({3}))), "sin");
}

}  // namespace
}  // namespace isotrace
