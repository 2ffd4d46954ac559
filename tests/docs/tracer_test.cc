// The code of tracing.md, shapes.md, modes.md, graphs.md, extending.md and transforms.md.
#include <algorithm>
#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "gtest/gtest.h"
#include "isotrace/ir/passes.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tests/docs/example.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/mode_stack.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"
#include "isotrace/tracer/partition.h"
#include "isotrace/tracer/rewrite.h"
#include "isotrace/tracer/trace.h"
#include "isotrace/tracer/transforms.h"

namespace {

using namespace isotrace;

Program Parsed(const std::string& text) { return ValueOrThrow(Program::Parse(text)); }

TEST_F(Example, Tracing) {
  const Tensor x = Sample({2, 3}), w = Sample({4, 3});
  const auto f = [](const Tensor& x, const Tensor& w) { return relu(linear(x, w)); };
  absl::StatusOr<Program> p = Trace({.mode = TraceMode::kSymbolic, .names = {"x", "w"}}, f, x, w);
  std::cout << p->ToTable();
  std::vector<Tensor> results = p->Call({x, w});
  EXPECT_TRUE(absl::StrContains(Printed(), "call_function  relu"));
  EXPECT_TRUE(Near(results, {f(x, w)}));
}

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
};
ISOTRACE_STRUCT(Layer, weight, bias);

TEST_F(Example, NestedArguments) {
  const std::vector<Layer> layers = {{Sample({4, 3}), Sample({4})}, {Sample({2, 4}), std::nullopt}};
  const Tensor x = Sample({5, 3});
  const auto forward = [](const std::vector<Layer>& all, Tensor hidden) {
    for (const Layer& layer : all)
      hidden = linear(hidden, layer.weight, layer.bias.value_or(Tensor()));
    return hidden;
  };
  Program p = ValueOrThrow(Trace({.names = {"layers", "x"}}, forward, layers, x));
  // The placeholders are layers_0_weight, layers_0_bias, layers_1_weight, ..., x.
  Tensor y = p.Invoke(layers, x);  // Invoke<Result> for another result type.
  EXPECT_EQ(p.graph().placeholders()[1]->name(), "layers_0_bias");
  EXPECT_TRUE(Near(y, forward(layers, x)));
}

TEST_F(Example, ControlFlow) {
  const Tensor x = Floats({1, 2}), rows = ones({3, 4});
  Tensor y = Cond(sum(x) > 0, [&] { return x * 2; }, [&] { return -x; });

  Tensor z = While([](Tensor v) { return sum(v) < 100; }, [](Tensor v) { return v * 2; }, x);

  auto [total, running] =
      Scan([](Tensor carry, Tensor row) { return std::pair(carry + row, carry + row); }, zeros({4}),
           rows);
  EXPECT_TRUE(Near(y, Floats({2, 4})));
  EXPECT_TRUE(Near(z, Floats({64, 128})));
  EXPECT_TRUE(Near(total, Floats({3, 3, 3, 3})));
  EXPECT_TRUE(Near(select(running, 1, 0), Floats({1, 2, 3})));
}

TEST_F(Example, Jit) {
  const auto f = [](const Tensor& x, const Tensor& w) { return relu(linear(x, w)); };
  const Tensor x = Sample({2, 3}), w = Sample({4, 3});
  const auto fast = Jit(f, {.names = {"x", "w"}});
  Tensor y = fast(x, w);
  for (const std::string& why : fast.statistics().reasons) std::cout << why << "\n";
  // nothing is compiled yet
  // input x must be f32[2, 3], but is f32[5, 3]
  EXPECT_TRUE(Near(y, f(x, w)));
  EXPECT_EQ(Printed(), "nothing is compiled yet\n");
  fast(Sample({5, 3}), w);
  EXPECT_EQ(fast.statistics().reasons.back(), "input x must be f32[2, 3], but is f32[5, 3]");
}

TEST_F(Example, ChosenDimensions) {
  const auto f = [](const Tensor& x, const Tensor& mask) { return sum(x, 2) * mask; };
  const Tensor x = ones({2, 3, 4}), mask = ones({2, 3});
  const TraceOptions options = {
      .mode = TraceMode::kFake,
      .names = {"x", "mask"},
      .dims = {{"x", {Dim::Named("batch", {1, 64}), Dim::Dynamic(), Dim::Static()}},
               {"mask", {Dim::Named("batch"), Dim::Dynamic()}}}};
  absl::StatusOr<Program> program = Trace(options, f, x, mask);
  EXPECT_TRUE(
      Near(ValueOrThrow(program).Invoke(ones({64, 5, 4}), ones({64, 5})), ones({64, 5}) * 4));
  EXPECT_FAILS(program->Invoke(ones({65, 5, 4}), ones({65, 5})), "batch");
}

TEST_F(Example, FakeTensorWithASymbol) {
  const auto f = [](const Tensor& x) { return sum(x, 1); };
  const SymInt batch = Symbol("batch", {1, 64});
  absl::StatusOr<Program> program = Trace(f, Tensor::Fake(DType::kFloat32, {batch, 384}));
  EXPECT_TRUE(Near(ValueOrThrow(program).Invoke(ones({2, 384})), Floats({384, 384})));
}

class CountMatmuls final : public DispatchMode {
 public:
  Tensors Handle(const OpCall& call) override {
    if (call.name() == "matmul") ++count;
    return Dispatch(call);  // Lets the call go on. Return other tensors to rewrite it.
  }
  int count = 0;
};

TEST_F(Example, WritingAMode) {
  CountMatmuls mode;
  const ModeScope scope(mode);  // Active until the scope ends.
  linear(matmul(ones({2, 2}), ones({2, 2})), ones({3, 2}));
  EXPECT_EQ(mode.count, 2);
}

class ShowPrimitives final : public FunctionMode {
  Tensors Handle(const OpCall& call) override {
    std::cout << ValueOrThrow(TraceCall(call, {.decompositions = Decompositions::All()}));
    return Dispatch(call);
  }
};

TEST_F(Example, TracingTheCallInHand) {
  const Tensor x = Floats({0});
  ShowPrimitives mode;
  const ModeScope scope(mode);
  EXPECT_EQ(silu(x).item<float>(), 0);
  EXPECT_TRUE(absl::StrContains(Printed(), "sigmoid = sigmoid("));
}

TEST_F(Example, Editing) {
  const Program program = Parsed("graph { input x: f32[2]  y = neg(x)  return (y) }");
  absl::StatusOr<Program> edited = program.Edit([](Graph& graph) {
    Node* result = graph.output()->input(0);
    graph.ReplaceAllUses(result, graph.AddCall(Op::Named("relu"), {result}));
  });
  EXPECT_TRUE(Near(ValueOrThrow(edited).Call({Floats({1, -2})}), {Floats({0, 2})}));
}

// a + (-b) becomes a - b.
bool SubtractNegations(Graph& graph) {
  bool changed = false;
  for (Node& node : graph) {
    if (!node.Calls(prim::add) || !node.input(1)->Calls(prim::neg)) continue;
    const Graph::InsertBefore here(graph, &node);
    graph.ReplaceAllUses(&node, graph.AddCall(prim::sub, {node.input(0), node.input(1)->input(0)}));
    graph.Erase(&node);
    changed = true;
  }
  return changed;
}

TEST_F(Example, WritingAPass) {
  const Program program =
      Parsed("graph { input x: f32[2]  n = neg(x)  y = add(x, n)  z = add(y, 1) return (z) }");
  EXPECT_EQ(OpNames(ValueOrThrow(program.Edit(SubtractNegations))), "neg sub add");
  PassPipeline pipeline;
  pipeline.Add("subtract", SubtractNegations).Add("dce", EliminateDeadCode).RepeatUpTo(10);
  absl::StatusOr<Program> tidy =
      program.Edit([&](Graph& graph) { ValueOrThrow(pipeline.Run(graph)); });
  EXPECT_EQ(OpNames(ValueOrThrow(tidy)), "sub add");
  EXPECT_TRUE(Near(tidy->Call({Floats({3, 4})}), {Floats({1, 1})}));
}

bool CanRun(const Op& op) { return op == prim::sigmoid; }

TEST_F(Example, PatternsAndPartitions) {
  const Program program =
      Parsed("graph { input x: f32[2, 3]  s = sigmoid(x)  y = mul(s, x)  return (y) }");
  const Rewrite fuse([](Tensor x) { return x * sigmoid(x); },  // The pattern.
                     [](Tensor x) { return silu(x); },         // Its replacement.
                     Tensor::Fake(DType::kFloat32, {4}));  // An example to trace the pattern on.
  absl::StatusOr<Program> fused = program.Edit(fuse);
  EXPECT_EQ(OpNames(ValueOrThrow(fused)), "silu");

  absl::StatusOr<Program> parts =
      Partition(program, [](const Node& call) { return CanRun(call.op()); });
  EXPECT_TRUE(OpNames(ValueOrThrow(parts)).starts_with("partition"));
  EXPECT_TRUE(Near(parts->Call({Sample({2, 3})}), {silu(Sample({2, 3}))}));
}

// Other names for the function and the op, so that a reader who adds them to the library breaks
// nothing here.
#define softsign documented_softsign
#define kSoftsign(schema, ...) kSoftsign("documented_" schema, __VA_ARGS__)

using nn::Widen;

// x / (|x| + 1).
Tensor softsign(const Operand& x);

ISOTRACE_EARLY const CompositeOp kSoftsign("softsign(Tensor self)", [](const Tensor& x) {
  const Tensor wide = Widen(x);  // 16-bit floats compute in f32, and so round once.
  return to(wide / (abs(wide) + 1), x.dtype());
});

Tensor softsign(const Operand& x) { return Apply(kSoftsign, x); }

TEST(Pointwise, Softsign) {
  const Tensor x = Floats({-3, 0, 1});
  EXPECT_TRUE(Near(softsign(x), Floats({-0.75, 0, 0.5})));
  // Eager and compiled, against the reference kernels.
  EXPECT_TRUE(BothPathsAgree([](const List& in) { return List{softsign(in[0])}; }, {x}));
}

TEST_F(Example, ANewCompositeNeedsNoRules) {
  const auto f = [](const Tensor& x) { return softsign(x); };
  EXPECT_TRUE(Near(Vmap(Grad(f))(Floats({-3, 0, 1})), Floats({0.0625, 1, 0.25})));
}

const CompositeOp kSoftCap("my_soft_cap(Tensor self, float limit)",
                           [](const Tensor& x, double limit) { return tanh(x / limit) * limit; });

Tensor my_soft_cap(const Operand& x, double limit = 30) { return Apply(kSoftCap, x, limit); }

const CustomOp kSorted(
    "my_sorted(Tensor self)", [](const Signature& call) { return Types{call.inputs[0]}; },
    [](const Tensor& x) {
      std::vector<float> values = x.ToVector<float>();
      std::ranges::sort(values);
      return Tensor::FromVector(values, x.shape());
    });

TEST_F(Example, OpsOfYourOwn) {
  const auto f = [](const Tensor& x) { return my_soft_cap(Apply(kSorted, x)); };
  const Tensor x = Floats({1000, 0, -1000});
  const Program program = Traced({}, f, x);
  EXPECT_EQ(OpNames(program), "my_sorted my_soft_cap");
  const Executable executable = ValueOrThrow(Compile(Parsed(program.ToString())));
  EXPECT_TRUE(Near(ValueOrThrow(executable.Run({x})), {Floats({-30, 0, 30})}));
}

TEST_F(Example, DecompositionTables) {
  const auto f = [](const Tensor& x) { return sigmoid(relu(gelu(x))); };
  const Tensor x = Sample({3});
  const Program program = Traced({}, f, x);
  // Opens these composites.
  absl::StatusOr<Program> some = Trace({.decompositions = {"layer_norm", "gelu"}}, f, x);
  // Leaves primitives and custom ops.
  absl::StatusOr<Program> all = Trace({.decompositions = Decompositions::All()}, f, x);
  // Replaces any op, here in a program that is traced already.
  absl::StatusOr<Program> replaced = Decompose(
      program, Decompositions().Add("sigmoid", [](const Tensor& x) { return 1 / (exp(-x) + 1); }));
  EXPECT_TRUE(OpNames(ValueOrThrow(some)).ends_with("mul relu sigmoid"));
  EXPECT_TRUE(OpNames(ValueOrThrow(all)).ends_with("where sigmoid"));
  EXPECT_EQ(OpNames(ValueOrThrow(replaced)), "gelu relu neg exp add div");
  EXPECT_TRUE(Near(replaced->Invoke(x), f(x)));
}

using Params = std::map<std::string, Tensor>;

Tensor Model(const Params& params, const Tensor& x) { return linear(x, params.at("weight")); }
Tensor Loss(const Params& params, const Tensor& x, const Tensor& labels) {
  return cross_entropy(Model(params, x), labels);
}

TEST_F(Example, Derivatives) {
  auto loss = [](const Params& params, const Tensor& x, const Tensor& labels) {
    Tensor logits = Model(params, x);
    return std::pair(cross_entropy(logits, labels), logits);
  };
  auto step = Jit([&](const Params& params, const Tensor& x, const Tensor& labels) {
    auto [value, gradient] = ValueAndGrad(loss)(params, x, labels);
    return TreeMap([](Tensor p, Tensor g) { return p - 0.1 * g; }, params, gradient);
  });
  const Params next = step(Params{{"weight", zeros({2, 1})}}, ones({1, 1}), Ints({0}));
  EXPECT_TRUE(Near(next.at("weight"), Floats({0.05, -0.05}, {2, 1})));
}

TEST_F(Example, Vmap) {
  const Params params = {{"weight", zeros({2, 1})}};
  const Tensor features = Floats({1, 2}, {2, 1}), labels = Ints({0, 1});
  // One gradient for each example. See //examples:per_sample_gradients.
  Params each = Vmap(Grad(Loss), {.in = {kShared, 0, 0}})(params, features, labels);
  EXPECT_TRUE(Near(each.at("weight"), Floats({-0.5, 0.5, 1, -1}, {2, 2, 1})));
}

const CompositeOp kRound("round_through(Tensor x)", [](Tensor x) { return floor(x + 0.5); });
const CustomRules kRoundRules(kRound,
                              {
                                  .vjp = [](const VjpCall& c) { return Tensors{c.cotangent()}; },
                                  .vmap = VmapOverLeadingDimension,
                              });

TEST_F(Example, CustomRules) {
  const Tensor x = Floats({0.4, 1.6});
  Tensor y = Apply(kRound, x);
  EXPECT_TRUE(Near(y, Floats({0, 2})));
  EXPECT_TRUE(Near(Grad([](const Tensor& v) { return sum(Apply(kRound, v)); })(x), ones({2})));
}

}  // namespace
