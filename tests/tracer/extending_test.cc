// Decomposition tables, leaf functions and custom ops.
#include <algorithm>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"

namespace isotrace {
namespace {

// Ops are usable while globals are being initialised.
const Tensor kGlobal = relu(Floats({-1, 2}));

const CompositeOp kScaledSilu("scaled_silu(Tensor self, float scale)",
                              [](const Tensor& x, double scale) { return silu(x) * scale; });

Types SortRule(const Signature& call) {
  if (call.inputs[0].rank() != 1) Fail("it sorts vectors");
  return {call.inputs[0]};
}

const CustomOp kSorted("sorted(Tensor self, bool descending)", SortRule,
                       [](const Tensor& x, bool descending) {
                         std::vector<float> values = x.ToVector<float>();
                         std::ranges::sort(values);
                         return descending ? flip(Floats(values), 0) : Floats(values);
                       });

TEST(Globals, MayCallOps) { EXPECT_TRUE(Near(kGlobal, Floats({0, 2}))); }

TEST(Decompositions, AreReentrant) {
  const auto function = [](const Tensor& x) { return Apply(kScaledSilu, x, 2.0); };
  const auto ops = [&](const Decompositions& table) {
    const Program program = Traced({.decompositions = table}, function, Sample({3}));
    EXPECT_TRUE(Near(program.Invoke(Sample({3}, 1)), function(Sample({3}, 1))));
    return OpNames(program);
  };
  EXPECT_EQ(ops({}), "scaled_silu");
  EXPECT_EQ(ops({"silu"}), "scaled_silu");
  EXPECT_EQ(ops({"scaled_silu"}), "silu mul");
  EXPECT_EQ(ops(Decompositions::All().Add("sigmoid",
                                          [](const Tensor& x) { return reciprocal(exp(-x) + 1); })),
            "neg exp add div mul mul");
}

TEST(Decompositions, MayUseTheOpThatTheyReplace) {
  const Decompositions widen = Decompositions().Add(
      "exp", [](const Tensor& x) { return to(exp(to(x, DType::kFloat64)), x.dtype()); });
  EXPECT_EQ(
      OpNames(Traced(
          {.decompositions = widen}, [](const Tensor& x) { return exp(exp(x)); }, Sample({2}))),
      "to exp to to exp to");
}

TEST(Decompositions, ReachNestedSubgraphs) {
  const auto function = [](const Tensor& x) {
    const auto inner = [&] { return Cond(sum(x) > 1, [&] { return silu(x); }, [&] { return x; }); };
    return Cond(sum(x) > 0, inner, [&] { return silu(-x); });
  };
  const Program whole = Traced({.mode = TraceMode::kSymbolic}, function, Sample({2}));
  ASSERT_NE(whole.ToString().find("silu"), std::string::npos);
  for (const Program& opened :
       {Traced({.mode = TraceMode::kSymbolic, .decompositions = {"silu"}}, function, Sample({2})),
        Verified(Decompose(whole, {"silu"}))}) {
    EXPECT_EQ(opened.ToString().find("silu"), std::string::npos) << opened;
    EXPECT_TRUE(Near(opened.Invoke(ones({3})), silu(ones({3}))));
  }
}

TEST(Decompositions, ThatAreWrongAreRefused) {
  EXPECT_FAILS(Decompositions({"nope"}), "no op named nope");
  EXPECT_FAILS(Decompositions({"add"}), "not a composite");
  const auto trace = [](OpFunction replacement) {
    return Trace(
        {.decompositions = Decompositions().Add("sin", std::move(replacement))},
        [](const Tensor& x) { return sin(x); }, Sample({2}));
  };
  EXPECT_ERROR(trace([](const Tensor& x) { return sum(x); }), "decomposition of sin(f32[2])");
  EXPECT_ERROR(trace([](const Tensor& x, int64_t) { return x; }),
               "parameters do not match sin(Tensor self)");
}

TEST(Leaves, RefuseWhatOneNodeCouldNotRepeat) {
  const Tensor x = Sample({2});
  Tensor closed_over;
  const CompositeOp closes("closes(Tensor self)", [&](const Tensor& y) { return y + closed_over; });
  EXPECT_ERROR(Trace([&](const Tensor& y) { return Apply(closes, closed_over = y); }, x),
               "closes over a traced tensor");
  const CompositeOp draws("draws(Tensor self)", [](const Tensor& y) { return dropout(y); });
  EXPECT_ERROR(Trace([&](const Tensor& y) { return Apply(draws, y); }, x), "has_effect");
  const CompositeOp counts("counts(Tensor self)", [](const Tensor& y) { return nonzero(y); });
  EXPECT_ERROR(Trace([&](const Tensor& y) { return Apply(counts, y); }, x), "always_opens");
}

TEST(CustomOps, TraceParseAndRun) {
  const auto function = [](const Tensor& x) { return Apply(kSorted, x * 2, true); };
  for (const TraceMode mode : kTraceModes) {
    const Program program =
        Traced({.mode = mode, .decompositions = Decompositions::All()}, function, Sample({3}));
    EXPECT_EQ(OpNames(program), "mul sorted");
    EXPECT_TRUE(Near(Verified(Program::Parse(program.ToString())).Invoke(Floats({1, 3, 2})),
                     Floats({6, 4, 2})));
  }
  EXPECT_FAILS(function(Sample({2, 2})), "sorted(f32[2, 2]): it sorts vectors",
               "extending_test.cc:");
  EXPECT_FAILS(Apply(kSorted, Sample({2}), 1), "'descending' has the wrong type");
}

TEST(CustomOps, AreHeldToTheirShapeRule) {
  const CustomOp lies("lies(Tensor self)", SortRule, [](const Tensor& x) { return sum(x); });
  EXPECT_FAILS(Apply(lies, Sample({2})), "returned f32[], but its shape rule gives f32[2]");
}

TEST(Decompositions, RecordTheOpenedOpInTheirOwnSubgraphs) {
  const auto odd = [](const Tensor& x) {
    return Cond(x > 0, [&] { return sin(x); }, [&] { return -sin(-x); });
  };
  const Program program = Traced(
      {.decompositions = Decompositions().Add("sin", odd)}, [](const Tensor& x) { return sin(x); },
      Floats({1}));
  EXPECT_EQ(OpNames(program), "gt cond getitem");
  EXPECT_TRUE(Near(program.Invoke(Floats({-2})), sin(Floats({-2}))));
}

}  // namespace
}  // namespace isotrace
