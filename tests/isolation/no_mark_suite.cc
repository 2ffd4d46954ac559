// Rule 1: an enclosing program prints byte for byte the same with and without an inner trace.
#include <random>

#include "isotrace/tests/isolation/nesting.h"
#include "isotrace/tests/support/random_program.h"

namespace isotrace {
namespace {

std::string Everything(const Program& program) { return program.ToString() + program.ToTable(); }

// Does all that could leave a mark: ops, captures, sizes, guards, new symbols and random draws.
Tensor Noisy(const Tensor& x, const Tensor& closed_over) {
  Tensor y = sin(x) * closed_over + ones({closed_over.size(0)}) * Floats({2});
  if (x.size(0) > 2 && closed_over.size(0) % 2 == 0) y = dropout(y);
  return masked_select(y, y > 0);
}

TEST_P(Nesting, TracesAtDepthsTwoAndThreeLeaveNoMark) {
  std::string middle_text;
  const auto program = [&](int depth) {
    const auto middle = [&](const Tensor& x, const Tensor& b) {
      const Tensor y = cos(x);
      if (depth == 3) Traced(Inner(), [&](const Tensor& z) { return Noisy(z, b); }, y);
      return Noisy(y, b);
    };
    const auto outer = [&](const Tensor& a, const Tensor& b) {
      const Tensor y = exp(a) * Floats({3});
      if (depth >= 2) middle_text = Everything(Traced(Middle(), middle, y, b));
      return nonzero(expand(y + b, {2, a.size(0), b.size(0)}));
    };
    return Everything(Traced(Outer(), outer, a_, b_));
  };
  const std::string alone = program(1);
  EXPECT_EQ(program(2), alone);
  const std::string middle_alone = middle_text;
  EXPECT_EQ(program(3), alone);
  EXPECT_EQ(middle_text, middle_alone);
}

TEST_P(Nesting, FactoryOpsLeaveNoMark) {
  const auto outer = [&](const Tensor& a) {
    const Program middle = Traced(Middle(), [&] {
      EXPECT_EQ(OpNames(Traced(Inner(), [] { return sin(rand({5})); })), "rand sin");
      return zeros({2});
    });
    EXPECT_EQ(OpNames(middle), "zeros");
    return -a;
  };
  EXPECT_EQ(OpNames(Traced(Outer(), outer, a_)), "neg");
}

template <typename Level>
void ExpectHandlersLeaveNoMark(const TraceOptions& outer, const TraceOptions& middle,
                               const TraceOptions& inner) {
  const auto function = [](const Tensor& a, const Tensor& b) {
    return expand(b, {1, a.size(0), b.size(-1)});
  };
  const Tensor a = Sample({3, 4}), b = Sample({4});
  const std::string alone = Everything(Traced(outer, function, a, b));

  // The upper mode's trace goes through the lower mode, whose own trace is then at depth 3.
  std::vector<std::string> seen;
  const auto trace_with = [&](const TraceOptions& options) {
    return [&](const OpCall& call) { seen.push_back(OpNames(Verified(TraceCall(call, options)))); };
  };
  Intercept<Level> lower("expand", trace_with(inner)), upper("expand", trace_with(middle));
  const ModeScope lower_scope(lower), upper_scope(upper);
  EXPECT_EQ(Everything(Traced(outer, function, a, b)), alone);
  ASSERT_EQ(seen.size(), 3);
  for (const std::string& ops : seen) EXPECT_TRUE(ops.ends_with("expand")) << ops;
}

TEST_P(Nesting, TracesInFunctionLevelHandlersLeaveNoMark) {
  ExpectHandlersLeaveNoMark<FunctionMode>(Outer(), Middle(), Inner());
}

TEST_P(Nesting, TracesInDispatchLevelHandlersLeaveNoMark) {
  ExpectHandlersLeaveNoMark<DispatchMode>(Outer(), Middle(), Inner());
}

TEST_P(Nesting, AFailedInnerTraceLeavesNoMark) {
  const auto program = [&](bool nest) {
    const auto failing = [&](const Tensor& x) {
      EXPECT_ERROR(
          Trace(Inner(), [&](const Tensor& y) { return matmul(sin(y), x); }, x), "inner sizes");
      return reshape(cos(x), {5});
    };
    return Everything(Traced(
        Outer(),
        [&](const Tensor& a) {
          if (nest) {
            EXPECT_ERROR(Trace(Middle(), failing, a), "do not fill");
          }
          return sum(a);
        },
        a_));
  };
  EXPECT_EQ(program(true), program(false));
}

TEST_P(Nesting, RandomInnerTracesAtRandomPointsLeaveNoMark) {
  int succeeded = 0;
  for (uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](const std::vector<Tensor>& values) {
      return values[random() % values.size()];
    };
    // One value goes in as an argument and another through the closure.
    const auto sometimes_trace = [&](const TraceOptions& options, const auto& deeper) {
      return [&, options, deeper](const std::vector<Tensor>& values) {
        if (random() % 3 != 0) return;
        const RandomProgram body{.seed = static_cast<uint32_t>(random()),
                                 .steps = 4,
                                 .risky = true,
                                 .before_step = deeper};
        const Tensor closed_over = pick(values);
        succeeded +=
            Trace(
                options, [&](const Tensor& x) { return body(x, closed_over); }, pick(values))
                .ok();
      };
    };
    const RandomProgram plain{.seed = seed};
    const RandomProgram nested{
        .seed = seed, .before_step = sometimes_trace(Middle(), sometimes_trace(Inner(), nullptr))};
    const Tensor b = Sample({2, 3});
    EXPECT_EQ(Everything(Traced(Outer(), nested, a_, b)), Everything(Traced(Outer(), plain, a_, b)))
        << "seed " << seed;
  }
  EXPECT_GT(succeeded, 40);
}

}  // namespace
}  // namespace isotrace
