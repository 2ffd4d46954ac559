// Ordered effects: each runs once and in the program's order, through passes and transforms.
#include <vector>

#include "gmock/gmock.h"
#include "isotrace/ir/passes.h"
#include "isotrace/tests/support/logging_ops.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/partition.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Tensor Repeats(const Tensor& x) {
  Log(x);
  Log(x);
  const Tensor doubled = Log(x * 2);
  Log(x);
  return doubled;
}

// Nothing uses the loop's results.
Tensor LogsRows(const Tensor& rows) {
  Scan([](const Tensor& sum, const Tensor& row) { return std::pair(Log(sum + row), row); },
       zeros({}), rows);
  return rows;
}

TEST(OrderedEffects, RunInARealTraceOnly) {
  for (const TraceMode mode : kTraceModes) {
    const Program program = Traced({.mode = mode}, Repeats, Floats({1}));
    EXPECT_EQ(TakeLog().size(), mode == TraceMode::kReal ? 4 : 0) << ModeName(mode);
    program.Invoke(Floats({3}));
    EXPECT_THAT(TakeLog(), ElementsAre(3, 3, 6, 3));
  }
}

TEST(OrderedEffects, AreNeitherMergedNorDropped) {
  const auto f = [](const Tensor& x) {
    LogsRows(Repeats(x));
    return LogsRows(x);
  };
  const Program program =
      ValueOrThrow(Traced({.mode = TraceMode::kFake}, f, Floats({1})).Edit([](Graph& graph) {
        EliminateCommonSubexpressions(graph);
        EliminateDeadCode(graph);
      }));
  EXPECT_TRUE(program.graph().has_ordered_effect());
  EXPECT_FALSE(program.graph().draws());
  ValueOrThrow(Program::Parse(program.ToString())).Call({Floats({3})});
  EXPECT_THAT(TakeLog(), ElementsAre(3, 3, 6, 3, 6, 3));
}

TEST(OrderedEffects, RunOnlyInTheBranchAndTheStepsThatAreTaken) {
  const auto f = [](const Tensor& x) {
    const Tensor y = Cond(x > 0, [&] { return Log(x); }, [&] { return Log(-x * 10); });
    return While([](const Tensor& z) { return z < 3; }, [](const Tensor& z) { return Log(z + 1); },
                 y);
  };
  f(Floats({1}));
  EXPECT_THAT(TakeLog(), ElementsAre(1, 2, 3));
  Traced({.mode = TraceMode::kFake}, f, Floats({1})).Invoke(Floats({-1}));
  EXPECT_THAT(TakeLog(), ElementsAre(10));
}

TEST(OrderedEffects, OfAnInnerTraceLeaveNoMark) {
  const auto f = [](const Tensor& x) {
    const Program inner = Traced({.mode = TraceMode::kFake}, Repeats, x);
    EXPECT_TRUE(inner.graph().has_ordered_effect());
    return sin(x);
  };
  const Program outer = Traced({}, f, Floats({1}));
  EXPECT_EQ(OpNames(outer), "sin");
  EXPECT_FALSE(outer.graph().has_effect());
  EXPECT_THAT(TakeLog(), IsEmpty());
}

TEST(OrderedEffects, StayInOrderAroundPartitions) {
  const auto f = [](const Tensor& x) {
    const Tensor one = Log(exp(x * 0));
    LogsRows(x + one);
    return one + Log(x);
  };
  const Program whole = Traced({.mode = TraceMode::kFake}, f, Floats({1}));
  const Program parts = ValueOrThrow(Partition(whole, [](const Node&) { return true; }));
  EXPECT_THAT(TakeLog(), IsEmpty());
  parts.Invoke(Floats({3}));
  EXPECT_THAT(TakeLog(), ElementsAre(1, 4, 3));
}

TEST(OrderedEffects, MustBeDeclaredByAComposite) {
  const CompositeOp silent("silent(Tensor self)", [](const Tensor& x) { return Log(x); });
  const CompositeOp honest("honest(Tensor self)", [](const Tensor& x) { return LogsRows(x); },
                           {.ordered_effect = true});
  const auto trace = [](const Op& op) {
    const auto f = [&](const Tensor& x) { return Apply(op, x); };
    return Trace({.mode = TraceMode::kFake}, f, Floats({1}));
  };
  EXPECT_THAT(trace(silent).status().message(), HasSubstr("{.ordered_effect = true}"));
  EXPECT_TRUE(ValueOrThrow(trace(honest)).graph().has_ordered_effect());
  EXPECT_THAT(TakeLog(), IsEmpty());
}

TEST(OrderedEffects, RunOnceUnderTransforms) {
  const CustomRules rules(Op::Named("test_log"),
                          {.vjp = [](const VjpCall& c) { return Tensors{Log(c.cotangent())}; }});
  const auto f = [](const Tensor& x) { return sum(Log(x) * 5); };
  EXPECT_TRUE(Near(Grad(f)(Floats({2})), Floats({5})));
  EXPECT_THAT(TakeLog(), ElementsAre(2, 5));
  Vmap(f)(Floats({1, 2, 3}));
  EXPECT_THAT(TakeLog(), ElementsAre(1, 2, 3));
  // Transposing the rule would log once more.
  EXPECT_THAT(Catch([&] { Jvp(f, Floats({2}), Floats({1})); }).message(),
              HasSubstr("has no derivative"));
  EXPECT_THAT(TakeLog(), ElementsAre(2));
}

TEST(OrderedEffects, AreRefusedWhereATransformWouldRepeatThem) {
  const auto branches = [](const Tensor& x) {
    return sum(Cond(x > 0, [&] { return Log(detach(x)) * x; }, [&] { return x; }));
  };
  const auto steps = [](const Tensor& x) {
    const auto step = [](const Tensor& a, const Tensor& b) {
      return std::pair(a + b, Log(detach(b)));
    };
    return Scan(step, zeros({}), x).first;
  };
  const auto counts = [](const Tensor& x) {
    return While([](const Tensor& z) { return z < 3; }, [](const Tensor& z) { return Log(z + 1); },
                 x);
  };
  const Tensor x = Floats({1});
  for (const absl::Status& status :
       {Catch([&] { Grad(branches)(x); }), Catch([&] { Grad(steps)(x); }),
        Catch([&] { Vmap(branches)(x); }), Catch([&] { Vmap(counts)(x); })}) {
    EXPECT_THAT(status.message(), HasSubstr("would repeat its ordered effect"));
  }
  EXPECT_THAT(TakeLog(), ElementsAre(1, 1));
}

}  // namespace
}  // namespace isotrace
