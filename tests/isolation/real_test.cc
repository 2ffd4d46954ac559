// The nestings that have a real-mode trace, on the reference kernels.
#include <thread>

#include "isotrace/tests/isolation/nesting.h"

namespace isotrace {
namespace {

std::vector<ThreeModes> WithARealTrace() {
  std::vector<ThreeModes> nestings;
  for (const TraceMode outer : kTraceModes) {
    for (const TraceMode middle : kTraceModes) {
      for (const TraceMode inner : kTraceModes) {
        if (std::min({outer, middle, inner}) == TraceMode::kReal)
          nestings.emplace_back(outer, middle, inner);
      }
    }
  }
  return nestings;
}

INSTANTIATE_TEST_SUITE_P(Real, Nesting, testing::ValuesIn(WithARealTrace()), NestingName);

TEST(Values, OfOuterTensorsAreNeverFrozen) {
  for (const TraceMode outer : kTraceModes) {
    for (const TraceMode inner : kTraceModes) {
      const auto function = [&](const Tensor& a, const Tensor& b) {
        const Tensor doubled = b * 2;
        return Traced(
                   {.mode = inner}, [&](const Tensor& x) { return x + doubled * a.size(0); }, a)
            .Call({a});
      };
      const Program program = Traced({.mode = outer}, function, Floats({1, 2}), Floats({3, 4}));
      EXPECT_TRUE(Near(program.Call({Floats({10, 20}), Floats({1, 2})})[0], Floats({14, 28})));
      if (outer != TraceMode::kSymbolic) continue;
      EXPECT_TRUE(
          Near(program.Call({Floats({0, 0, 1}), Floats({1, 2, 3})})[0], Floats({6, 12, 19})));
    }
  }
}

TEST(Values, ReachARealInnerTraceFromARealOuterOne) {
  Traced(
      {},
      [](const Tensor& a) {
        Traced(
            {}, [&](const Tensor& x) { EXPECT_TRUE(Near((x + a).Peek(), Floats({3, 6}))); }, a * 2);
      },
      Floats({1, 2}));
}

TEST(Values, OfAProgramThatOutlivesItsCapturesAreRefused) {
  std::optional<Program> inner;
  Traced(
      {.mode = TraceMode::kSymbolic},
      [&](const Tensor& a) { inner = Traced({}, [&] { return ones({a.size(0)}); }); },
      Floats({1, 2}));
  EXPECT_FAILS(inner.value().Call({}).at(0).ToVector<float>(), "trace that has ended");
}

TEST(Threads, OpsOnAnotherThreadAreNotInTheGraph) {
  const auto function = [](const Tensor& x) {
    std::thread([&] { EXPECT_EQ((x + 1).ToVector<float>(), std::vector<float>({2, 3})); }).join();
    return -x;
  };
  EXPECT_EQ(OpNames(Traced({}, function, Floats({1, 2}))), "neg");
}

TEST(Threads, AResultFromAnotherThreadIsNotTakenForAConstant) {
  const auto function = [](const Tensor& x) {
    Tensor y;
    std::thread([&] { y = sin(x); }).join();
    return y + x;
  };
  EXPECT_ERROR(Trace(function, Floats({1, 2})), "made by sin", "another thread");
}

}  // namespace
}  // namespace isotrace
