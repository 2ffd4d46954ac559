// Written against release 0.1.0, in the style of its examples and its manual.
#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/ir/passes.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/partition.h"
#include "isotrace/tracer/reference_backend.h"
#include "isotrace/tracer/trace.h"
#include "isotrace/tracer/transforms.h"

namespace {

using namespace isotrace;
using Floats = std::vector<float>;

// Names that a user may have, beside `using namespace isotrace`.
struct Kernel {};
struct Threads {};
struct RunContext {};

Tensor Of(const Floats& values) { return Tensor::FromVector(values); }

const CompositeOp kScaled("released_scaled(Tensor self, float by)",
                          [](const Tensor& x, double by) { return x * by; }, {false, false});
const CustomRules kScaledRules(kScaled, {.vjp = [](const VjpCall& c) {
                                 return Tensors{c.cotangent() * c.attr(0).real()};
                               }});

const CustomOp kSorted(
    "released_sorted(Tensor self, bool descending)",
    [](const Signature& call) { return Types{call.inputs[0]}; },
    [](const Tensor& x, bool descending) {
      Floats values = x.ToVector<float>();
      std::ranges::sort(values);
      if (descending) std::ranges::reverse(values);
      return Of(values);
    });

Program Model() {
  const Tensor weight = Tensor::FromVector(Floats{1, 2, 3, 4}, {2, 2});
  const auto model = [&](const Tensor& x) {
    return Apply(kSorted, Apply(kScaled, relu(linear(x, weight)), 2.0), true);
  };
  return ValueOrThrow(Trace({.mode = TraceMode::kFake, .names = {"x"}}, model, Of({0, 0})));
}

TEST(Release, CompilesRunsAndProfiles) {
  [[maybe_unused]] const std::tuple<Kernel, Threads, RunContext> own_names;
  int passes = 0;
  const CompileOptions options{
      2, false, {"fuse_epilogues"}, 4, [&](std::string_view, const Graph&) { ++passes; }};
  const Executable model = ValueOrThrow(Compile(Model(), options));
  EXPECT_GT(passes, 0);
  std::vector<Tensor> outputs;
  ThrowIfError(model.RunInto({Of({1, 1})}, outputs, {.memory_bytes = 1 << 20}));
  EXPECT_EQ(outputs[0].ToVector<float>(), (Floats{14, 6}));
  EXPECT_TRUE(ValueOrThrow(model.Profile({Of({1, 1})}))[0].kernel.starts_with("simd:gemm"));
  EXPECT_TRUE(model.ToString().starts_with(model.graph().ToString()));
  EXPECT_EQ(model.statistics().cached_plans, 1);
}

TEST(Release, TransformsNestUnderJit) {
  const auto loss = [](const Tensor& x) { return sum(Apply(kScaled, x * x, 3.0)); };
  const auto gradients = Jit([&](const Tensor& x) { return Vmap(Grad(loss))(x); });
  EXPECT_EQ(gradients(Of({1, 2})).ToVector<float>(), (Floats{6, 12}));
}

TEST(Release, AnInnerTraceLeavesNoMark) {
  const auto outer = [](const Tensor& x) {
    ThrowIfError(Trace({}, [](const Tensor& y) { return cos(y); }, x).status());
    return Cond(sum(x) > 0, [&] { return x + 1; }, [&] { return x; });
  };
  const Program program = ValueOrThrow(Trace({}, outer, Of({1})));
  EXPECT_EQ(program.ToString().find("cos"), std::string::npos);
  EXPECT_EQ(program.Invoke(Of({2})).item<float>(), 3);
}

TEST(Release, GraphsAreReadAndEditedByPosition) {
  const Program program = ValueOrThrow(Model().Edit([](Graph& graph) {
    for (Node& node : graph) {
      if (node.Calls(kSorted) && node.attrs()[0].boolean()) graph.SetAttr(&node, 0, false);
    }
    ThrowIfError(PassPipeline().Add("dead", EliminateDeadCode).Run(graph).status());
  }));
  EXPECT_FALSE(program.graph().has_effect());
  EXPECT_TRUE(prim::next_key.traits().has_effect);
  EXPECT_EQ(program.Invoke(Of({1, 1})).ToVector<float>(), (Floats{6, 14}));
}

class Counting final : public Backend {
 public:
  Tensors Run(const OpCall& call, const Types& types) const override {
    ++calls;
    return ReferenceBackend().Run(call, types);
  }

  mutable int calls = 0;
};

class Offload final : public Interpreter {
 public:
  using Interpreter::Interpreter;
  int partitions = 0;

 private:
  Tensors RunCall(const Node& node, const OpCall& call) override {
    if (call.name() != "partition") return Interpreter::RunCall(node, call);
    ++partitions;
    const std::vector<Tensor> results = CallGraph(*call.attrs[0].graph(), call.inputs);
    return {results.begin(), results.end()};
  }
};

TEST(Release, PartitionsRunOnABackEndOfOnesOwnOrCompiled) {
  const auto is_primitive = [](const Node& call) {
    return call.op().kind() == Op::Kind::kPrimitive;
  };
  const Program parts = ValueOrThrow(Partition(Model(), is_primitive));
  EXPECT_EQ(ValueOrThrow(ValueOrThrow(Compile(parts)).Run({Of({1, 1})}))[0].ToVector<float>(),
            (Floats{14, 6}));
  const Counting backend;
  const BackendScope scope(backend);
  Offload offload(parts.graph());
  EXPECT_EQ(offload.Run({Of({1, 1})})[0].ToVector<float>(), (Floats{14, 6}));
  EXPECT_EQ(offload.partitions, 1);
  EXPECT_GT(backend.calls, 0);
}

TEST(Release, SavesAndLoads) {
  const std::string program = testing::TempDir() + "model", array = testing::TempDir() + "x.npy";
  ThrowIfError(Save(program, Model()));
  ThrowIfError(SaveNpy(array, Of({1, 1})));
  EXPECT_EQ(ValueOrThrow(Load(program)).Invoke(ValueOrThrow(LoadNpy(array))).ToVector<float>(),
            (Floats{14, 6}));
}

}  // namespace
