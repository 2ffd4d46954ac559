// Isolation where the enclosing levels are tapes, tangents and batches.
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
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

// Each is a cube again, with a trace in its body or not.
Function Recomputed(const std::function<void(T)>& meanwhile) {
  return [=](T x) { return Checkpoint([&](T y) { return meanwhile(y), y * y * x; })(x); };
}
Function Looped(const std::function<void(T)>& meanwhile) {
  return [=](T x) {
    using Carry = std::pair<Tensor, Tensor>;
    const auto step = [&](const Carry& c) {
      return meanwhile(c.first), Carry(c.first * x, c.second + 1);
    };
    return While([](const Carry& c) { return c.second < 2; }, step, Carry(x, zeros({}))).first;
  };
}

TEST_P(InsideTransforms, ATraceInACheckpointOrALoopLeavesNoMark) {
  for (const auto cube : {Recomputed, Looped}) {
    const Function plain = cube([](T) {});
    // A body is traced on shapes alone, so the inner trace has an argument of its own.
    const Function with_trace = cube([&](T) { Traced(Inner(), Reverse(plain), x_); });
    for (const auto outer : kTransforms) {
      for (const auto inner : kTransforms) {
        EXPECT_TRUE(Near(outer(inner(with_trace))(x_), outer(inner(Cube))(x_)));
        EXPECT_EQ(Traced(Inner(), outer(inner(with_trace)), x_).ToString(),
                  Traced(Inner(), outer(inner(plain)), x_).ToString());
      }
    }
    const auto around = [&](T x) { return Traced(Inner(), Reverse(plain), x), -x; };
    EXPECT_EQ(OpNames(Traced({}, around, x_)), "neg");
  }
}

TEST_P(InsideTransforms, ReplacedWeightsReachEveryTape) {
  const Program scaled = Traced(Inner(), [&](T v) { return v * x_; }, x_);
  const std::string name = scaled.parameters().begin()->first;
  const Function cube = [&](T x) {
    return ValueOrThrow(scaled.WithWeights({{name, x * x}})).Invoke(x);
  };
  for (const auto outer : {Reverse, Forward}) {
    for (const auto inner : {Reverse, Forward}) EXPECT_TRUE(Near(outer(inner(cube))(x_), 6 * x_));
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
