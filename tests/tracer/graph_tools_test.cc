// The interpreter, pattern replacement and the partitioner.
#include <set>

#include "isotrace/ir/primitives.h"
#include "isotrace/tests/support/random_program.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/partition.h"
#include "isotrace/tracer/rewrite.h"

namespace isotrace {
namespace {

using T = const Tensor&;
const TraceOptions kSymbolic = {.mode = TraceMode::kSymbolic};
const Tensor kVector = Tensor::Fake(DType::kFloat32, {4}),
             kMatrix = Tensor::Fake(DType::kFloat32, {4, 4});

TEST(Interpreter, CanBeSubclassed) {
  class NegateSines : public Interpreter {
    using Interpreter::Interpreter;
    Tensors RunCall(const Node& node, const OpCall& call) override {
      const Tensors results = Interpreter::RunCall(node, call);
      return node.Calls(prim::sin) ? Tensors{-results[0]} : results;
    }
  };
  const Program program = Traced(kSymbolic, [](T x) { return sin(x) + x.size(0); }, Sample({2}));
  EXPECT_TRUE(Near(NegateSines(program.graph()).Run({Sample({3})})[0], 3 - sin(Sample({3}))));
}

TEST(Edit, LeavesTheOriginalAndVerifiesTheCopy) {
  const Program program = Traced({}, [](T x) { return sum(x, 0); }, Sample({2}));
  const Program scaled = Verified(program.Edit([](Graph& graph) {
    graph.SetOutputs({graph.AddCall(
        prim::mul, {graph.output()->input(0), AddConstant(graph, Floats({1, 10}))})});
  }));
  EXPECT_TRUE(Near(scaled.Invoke(Floats({1, 2})), Floats({3, 30})));
  EXPECT_ERROR(program.Edit([](Graph& graph) { graph.SetAttr(graph.Find("sum"), 1, true); }),
               "node sum");
  EXPECT_EQ(OpNames(program), "sum");
}

// The ops of `function` after the rewrite, which must not change its results at other sizes.
template <typename F>
std::string Rewritten(const Rewrite& rewrite, const F& function) {
  const Program program = Verified(Traced(kSymbolic, function, Sample({2, 3})).Edit(rewrite));
  EXPECT_TRUE(Near(program.Call({Sample({4, 5})}), Flatten(function(Sample({4, 5}))).leaves));
  return OpNames(program);
}

TEST(Rewrite, ReplacesEachOccurrenceAndNothingElse) {
  const Rewrite fuse([](T x) { return x * sigmoid(x); }, [](T x) { return silu(x); }, kVector);
  const auto twice = [](T x) {
    const Tensor y = x * sigmoid(x);
    return sigmoid(y) * y;
  };
  EXPECT_EQ(Rewritten(fuse, twice), "silu silu");
  EXPECT_EQ(
      Rewritten(fuse.Where([](const Match& match) { return match.inputs[0]->is_input(); }), twice),
      "silu sigmoid mul");
  EXPECT_EQ(Rewritten(fuse, [](T x) { return x * sigmoid(-x); }), "neg sigmoid mul");
  EXPECT_EQ(Rewritten(fuse,
                      [](T x) {
                        const Tensor gate = sigmoid(x);
                        return x * gate + gate;
                      }),
            "sigmoid mul add");
}

TEST(Rewrite, ComparesNumbersAttributesAndSizes) {
  const Rewrite twice([](T x) { return x * 2; }, [](T x) { return x + x; }, kVector);
  EXPECT_EQ(Rewritten(twice, [](T x) { return x * 2 * 3; }), "add mul");
  const Rewrite average([](T x) { return sum(x, 1) / x.size(1); }, [](T x) { return mean(x, 1); },
                        kMatrix);
  EXPECT_EQ(Rewritten(average, [](T x) { return sum(x, 1) / x.size(1); }), "sym_size mean");
  EXPECT_EQ(Rewritten(average, [](T x) { return sum(x, 1) / x.size(0); }), "sum sym_size div");
  EXPECT_EQ(Rewritten(average, [](T x) { return sum(x, 0) / x.size(1); }), "sum sym_size div");
}

TEST(Rewrite, TakesSeveralResultsAndNewConstants) {
  const Rewrite pair([](T x) { return std::pair(exp(x), expm1(x)); },
                     [](T x) {
                       const Tensor e = exp(x);
                       return std::pair(e, e - Floats({1}, {}));
                     },
                     kVector);
  EXPECT_EQ(Rewritten(pair,
                      [](T x) {
                        const Tensor early = -expm1(x);
                        return early + exp(x);
                      }),
            "exp sub neg add");
}

TEST(Rewrite, ReachesSubgraphsInAPipeline) {
  const Rewrite cancel([](T x) { return -(-x); }, [](T x) { return x; }, kVector);
  const auto function = [](T x) {
    return Cond(sum(x) > 0, [&] { return -(-x); }, [&] { return x; });
  };
  const Program program = Verified(Traced({}, function, Sample({2})).Edit([&](Graph& graph) {
    EXPECT_TRUE(ValueOrThrow(PassPipeline().Add("cancel", cancel).Run(graph)));
  }));
  EXPECT_EQ(program.ToString().find("neg"), std::string::npos);
}

TEST(Rewrite, RefusesWhatCannotWork) {
  const auto same = [](T x) { return x; };
  EXPECT_FAILS(Rewrite(same, same, kVector), "must come from an op");
  EXPECT_FAILS(Rewrite([](T x) { return x + Floats({1}); }, same, kVector), "close over");
  EXPECT_FAILS(Rewrite([](T x, T) { return -x; }, [](T x, T) { return x; }, kVector, kVector),
               "do not use arg1");
  const Rewrite wrong([](T x) { return -x; }, [](T x) { return sum(x); }, kVector);
  EXPECT_ERROR(Traced(
                   {}, [](T x) { return -x; }, Sample({2}))
                   .Edit(wrong),
               "f32[] cannot replace neg: f32[2]");
}

auto Running(std::set<std::string> ops) {
  return [ops = std::move(ops)](const Node& node) { return ops.contains(node.op().name()); };
}

// The outer ops, with each partition's own in brackets.
std::string Parts(const Program& program) {
  std::string text;
  for (const Node& node : program.graph()) {
    if (!node.is_call() || node.Calls(prim::getitem)) continue;
    text += (node.op().name() == "partition" ? "[" + OpNames(*node.attrs()[0].graph()) + "]"
                                             : node.op().name()) +
            " ";
  }
  return text;
}

TEST(Partition, NeverMakesACycle) {
  const auto function = [](T x) {
    const Tensor a = sin(x), b = cos(x), outside = tanh(a);
    return (a + outside) + b;
  };
  const Program program =
      Verified(Partition(Traced(kSymbolic, function, Sample({2})), Running({"sin", "cos", "add"})));
  EXPECT_EQ(Parts(program), "[sin cos] tanh [add add] ");
  EXPECT_TRUE(Near(program.Invoke(Sample({5})), function(Sample({5}))));
}

TEST(Partition, OpensAnOpOnlyAsFarAsTheBackEndNeeds) {
  const Program program = Traced({}, [](T x) { return gelu(silu(x)); }, Sample({2}));
  EXPECT_EQ(Parts(Verified(Partition(program, Running({"sigmoid", "mul"})))),
            "[sigmoid mul] gelu ");
  EXPECT_EQ(Parts(Verified(Partition(program, Running({"sigmoid", "mul", "silu", "erf", "add"})))),
            "[silu mul erf add mul mul] ");
  EXPECT_EQ(Parts(Verified(Partition(program, Running({})))), "silu gelu ");
}

TEST(Partition, CanBeAskedFromInsideATrace) {
  class Asks : public FunctionMode {
   public:
    Tensors Handle(const OpCall& call) override {
      answers += IsSupported(call, Running({"sigmoid", "mul", "expand"})) ? "yes " : "no ";
      return Dispatch(call);
    }
    std::string answers;
  } mode;
  const auto function = [](T x) { return gelu(silu(expand(x, {2, x.size(0)}))); };
  const std::string alone = Traced(kSymbolic, function, Sample({3})).ToString();
  const ModeScope scope(mode);
  EXPECT_EQ(Traced(kSymbolic, function, Sample({3})).ToString(), alone);
  EXPECT_EQ(mode.answers, "yes yes no ");
}

TEST(Partition, KeepsTheResultsOfRandomPrograms) {
  const std::vector<Tensor> inputs = {Sample({3, 2}, 1), Sample({2, 4}, 2)};
  for (uint32_t seed = 0; seed < 120; ++seed) {
    const auto can_run = [&](const Node& node) {
      return (node.op().name().size() * 7 + node.op().name()[0] + seed) % 4 != 0;
    };
    const Program program =
        Traced({.mode = kTraceModes[seed % 3]}, RandomProgram{.seed = seed}, inputs[0], inputs[1]);
    const absl::StatusOr<Program> parts = Partition(program, can_run);
    ASSERT_EQ(parts.status(), absl::OkStatus()) << "seed " << seed << "\n" << program;
    for (const Node& node : parts->graph()) {
      if (!node.is_call() || node.op().name() != "partition") continue;
      for (const Node& inner : *node.attrs()[0].graph()) {
        const bool work =
            inner.is_call() && !inner.Calls(prim::sym_size) && !inner.Calls(prim::getitem);
        ASSERT_TRUE(!work || can_run(inner)) << inner.name();
      }
    }
    manual_seed(seed);
    const std::vector<Tensor> expected = program.Call(inputs);
    manual_seed(seed);
    ASSERT_TRUE(Near(parts->Call(inputs), expected, 0)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace isotrace
