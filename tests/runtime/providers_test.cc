// The order of the kernel providers, and providers from outside the library.
#include <atomic>
#include <functional>
#include <limits>
#include <memory>
#include <stop_token>

#include "gmock/gmock.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/provider.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/logging_ops.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/interpreter.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/partition.h"
#include "isotrace/tracer/trace.h"

namespace isotrace {
namespace {

using kernels::RunContext;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Names = std::vector<std::string>;

// Takes the ops that it is told to, and runs each call eagerly on copies.
class Eagerly : public KernelProvider {
 public:
  explicit Eagerly(Names ops, bool partitions = false, std::string name = "mine")
      : ops_(std::move(ops)), partitions_(partitions), name_(std::move(name)) {}

  std::string name() const override { return name_; }
  bool Takes(const Node& call) const override {
    return std::ranges::count(ops_, call.op().name()) > 0;
  }
  bool TakesPartitions() const override { return partitions_; }

  std::optional<Kernel> Prepare(const Node& call,
                                const kernels::Threads& /*threads*/) const override {
    if (inspect && !inspect(call)) return std::nullopt;
    return Kernel{[&call](const RunContext& context) {
      OpCall eager{call.op(), {}, call.attrs()};
      void* const* operand = context.operands;
      for (const Node* input : call.inputs()) {
        const Type& type = input->type();
        eager.inputs.push_back(
            type.is_tensor() ? Tensor::Borrow(type.dtype(), type.shape(), *operand) : FakeOf(type));
        ++operand;
      }
      for (const Tensor& result : Dispatch(eager)) {
        std::copy_n(static_cast<const char*>(result.data()), ByteCount(result.type()),
                    static_cast<char*>(*operand++));
      }
    }};
  }

  // Sees each call that is prepared, and may decline it.
  std::function<bool(const Node&)> inspect;

 private:
  Names ops_;
  bool partitions_;
  std::string name_;
};

// The providers of the kernels that ran, without the copies between layouts.
std::string Checked(const ListFunction& function, const List& inputs,
                    const CompileOptions& options) {
  const Executable executable = CompileList(function, inputs, options);
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(function, inputs), 1e-5))
      << executable;
  std::string providers;
  for (const StepProfile& step : ValueOrThrow(executable.Profile(inputs))) {
    if (step.kernel.starts_with("simd:copy")) continue;
    absl::StrAppend(&providers, providers.empty() ? "" : " ",
                    step.kernel.substr(0, step.kernel.find(':')));
  }
  return providers;
}

ListFunction Layer() {
  return [weight = Random({64, 32}) / 4, bias = Random({64})](const List& in) -> List {
    return {sin(gelu(linear(in[0], weight, bias)))};
  };
}

TEST(ProvidersTest, OneDnnIsAmongThemUnlessTheBuildLeavesItOut) {
  EXPECT_THAT(ProviderNames(),
              testing::ElementsAreArray(Available({"simd", "onednn", "reference"})));
}

TEST(ProvidersTest, EachCallGoesToTheFirstThatTakesIt) {
  SKIP_WITHOUT_ONEDNN();
  const ListFunction layer = Layer();
  const List inputs = {Random({5, 32})};
  EXPECT_EQ(Checked(layer, inputs, {}), "simd simd");
  EXPECT_EQ(Checked(layer, inputs, {.kernels = {"onednn", "simd", "reference"}}), "onednn simd");
  EXPECT_EQ(Checked(layer, inputs, {.kernels = {"onednn", "reference"}}), "onednn reference");
  EXPECT_THAT(Checked(layer, inputs, {.kernels = {"reference", "simd", "onednn"}}),
              testing::MatchesRegex("(reference ?)+"));
}

TEST(ProvidersTest, OursPassOnWhatOneDnnDoesFasterOnlyIfThatComesLater) {
  SKIP_WITHOUT_ONEDNN();
  const ListFunction square = [](const List& in) -> List { return {matmul(in[0], in[0])}; };
  const List inputs = {Random({200, 200}) / 8};
  EXPECT_EQ(Checked(square, inputs, {}), "onednn");
  EXPECT_EQ(Checked(square, inputs, {.kernels = {"simd", "reference", "onednn"}}), "simd");
}

TEST(ProvidersTest, OneDnnTakesAllThatItCanAndKeepsSpecialValues) {
  SKIP_WITHOUT_ONEDNN();
  const Tensor filter = Random({16, 16, 3, 3}) / 8, weight = Random({16, 16}), scale = Random({16});
  const std::vector<std::function<Tensor(const Tensor&)>> layers = {
      [&](const Tensor& x) { return conv2d(x, filter); },
      [&](const Tensor& x) { return linear(x, weight); },
      [&](const Tensor& x) { return layer_norm(x, {16}, scale, scale); },
      [&](const Tensor& x) { return layer_norm(x, {16, 16}); },
      [&](const Tensor& x) { return (x + scale) * x - x / scale; },
      [](const Tensor& x) { return max_pool2d(x, 2); },
      [](const Tensor& x) { return avg_pool2d(x, 2); },
      [](const Tensor& x) { return softmax(x, -1); },
      [](const Tensor& x) { return log_softmax(x, 1); },
      [](const Tensor& x) { return relu(x); },
      [](const Tensor& x) { return gelu(x); },
      [](const Tensor& x) { return gelu(x, "tanh"); },
      [](const Tensor& x) { return silu(x); },
      [](const Tensor& x) { return hardswish(x); },
  };
  const CompileOptions options = {.kernels = {"onednn", "reference"}};
  for (size_t i = 0; i < layers.size(); ++i) {
    SCOPED_TRACE(i);
    const ListFunction layer = [&](const List& in) -> List { return {layers[i](in[0])}; };
    const Tensor x = Random({1, 16, 16, 16});
    EXPECT_THAT(Checked(layer, {x}, options),
                AllOf(testing::StartsWith("onednn"), Not(HasSubstr("reference"))));
    for (const float special : {NAN, INFINITY, -INFINITY}) {
      SCOPED_TRACE(special);
      Checked(layer, {where(reshape(arange(4096), x.shape()) % 1000 < 18, special, x)}, options);
    }
  }
}

TEST(ProvidersTest, OneDnnBroadcastsOverAnyLayout) {
  SKIP_WITHOUT_ONEDNN();
  int taken = 0;
  for (const Dims& order : {Dims{0, 2, 1, 3}, {0, 3, 1, 2}, {3, 2, 1, 0}}) {
    for (int repeated = 0; repeated < 16; ++repeated) {
      const Tensor x = Random({2, 5, 7, 18});
      Shape other = permute(x, order).shape();
      for (int dim = 0; dim < 4; ++dim) other[dim] = (repeated >> dim & 1) != 0 ? 1 : other[dim];
      const auto scale = [&](const List& in) -> List { return {permute(in[0], order) * in[1]}; };
      // It declines those for which it has only reference code.
      taken +=
          Checked(scale, {x, Random(other)}, {.kernels = {"onednn", "reference"}}) != "reference"
              ? 1
              : 0;
    }
  }
  EXPECT_GE(taken, 24);
}

TEST(ProvidersTest, OneDnnMultipliesMatricesInAnyLayout) {
  SKIP_WITHOUT_ONEDNN();
  std::mt19937 random(1);
  int taken = 0;
  for (int i = 0; i < 1500; ++i) {
    // Each operand lies in any order, and may be part of a larger one.
    std::vector<Dims> orders(3, {0, 1, 2, 3});
    for (Dims& order : orders) std::shuffle(order.begin(), order.end(), random);
    const int64_t batch = 1 + random() % 2, heads = 1 + random() % 3,
                  depth = random() % 2 == 0 ? 16 : 21;
    const std::vector<Shape> shapes = {{batch, heads, 9, depth},
                                       {random() % 4 == 0 ? 1 : batch, heads, depth, 70}};
    List inputs;
    for (size_t j = 0; j < 2; ++j) {
      Shape stored(4);
      for (size_t dim = 0; dim < 4; ++dim)
        stored[orders[j][dim]] = shapes[j][dim] + (random() % 8 == 0 ? 3 : 0);
      inputs.push_back(Random(stored));
    }
    const auto multiply = [&](const List& in) -> List {
      List views = {permute(in[0], orders[0]), permute(in[1], orders[1])};
      for (int j = 0; j < 8; ++j)
        views[j / 4] = slice(views[j / 4], j % 4, 0, shapes[j / 4][j % 4]);
      return {permute(matmul(views[0], views[1]), orders[2])};
    };
    SCOPED_TRACE(testing::Message() << shapes[0] << shapes[1] << inputs[0].type()
                                    << inputs[1].type() << testing::PrintToString(orders));
    taken += Checked(multiply, inputs, {.kernels = {"onednn", "reference"}}).find("onednn") !=
                     std::string::npos
                 ? 1
                 : 0;
  }
  EXPECT_GE(taken, 100);
}

TEST(ProvidersTest, TheTextSaysWhichTookEachCallAndPacksNothing) {
  SKIP_WITHOUT_ONEDNN();
  const ListFunction layer = Layer();
  const List inputs = {Random({5, 32})};
  const Executable fixed = CompileList(layer, inputs, {.kernels = {"onednn", "reference"}});
  EXPECT_THAT(
      fixed.ToString(),
      testing::ContainsRegex("product: matmul .*  .onednn.\nsingle: sin .*  .reference.\n$"));
  EXPECT_EQ(fixed.statistics().packed_weight_bytes, 0);
  const Program symbolic = TraceList(layer, inputs, {.mode = TraceMode::kSymbolic});
  EXPECT_THAT(ValueOrThrow(Compile(symbolic)).ToString(),
              testing::ContainsRegex("  .simd or onednn.\nfused: sin .*  .simd.\n$"));
}

TEST(ProvidersTest, BadListsAreRefused) {
  const Program program = TraceList(Layer(), {Random({5, 32})});
  const auto refusal = [&](const CompileOptions& options) {
    return std::string(Compile(program, options).status().message());
  };
  const auto named = [](const char* name) {
    return std::make_shared<Eagerly>(Names{}, false, name);
  };
  EXPECT_THAT(
      refusal({.kernels = {"mkl"}}),
      HasSubstr(kHasOneDnn ? "there are simd, onednn, reference" : "there are simd, reference"));
  EXPECT_THAT(refusal({.kernels = {"simd", "simd"}}), HasSubstr("twice"));
  EXPECT_THAT(
      refusal({.kernels = {"onednn"}}),
      HasSubstr(kHasOneDnn ? "sin(f32[5, 64]); add reference" : "there are simd, reference"));
  EXPECT_THAT(refusal({.int8_weights = true, .kernels = Available({"onednn", "reference"})}),
              HasSubstr("need the kernel provider simd"));
  EXPECT_THAT(refusal({.providers = {named("simd")}}), HasSubstr("not 'simd'"));
  EXPECT_THAT(refusal({.providers = {named("a\"b")}}), HasSubstr("an identifier"));
  EXPECT_THAT(refusal({.providers = {nullptr}}), HasSubstr("null"));
}

TEST(ProvidersTest, QuantisedWeightsStayOursInAnyOrder) {
  const Executable executable = CompileList(
      Layer(), {Random({5, 32})}, {.int8_weights = true, .kernels = Available({"onednn", "simd"})});
  EXPECT_THAT(KernelsOf(executable, {Random({5, 32})}), testing::StartsWith("simd:gemm_i8"));
}

TEST(UserProvidersTest, TakePrimitivesCompositesAndCallsOfAnEpilogue) {
  const ListFunction layer = Layer();
  const List inputs = {Random({5, 32})};
  const auto taking = [&](const Names& ops, const Names& order = {}) {
    return Checked(layer, inputs,
                   {.kernels = order, .providers = {std::make_shared<Eagerly>(ops)}});
  };
  EXPECT_EQ(taking({"sin"}), "simd mine");
  EXPECT_EQ(taking({"linear"}), "mine simd");
  EXPECT_EQ(taking({"gelu"}), "simd mine simd");
  EXPECT_EQ(taking({"linear", "sin"}, {"simd", "mine"}), "simd simd");
  if (kHasOneDnn) {
    EXPECT_EQ(taking({"sin"}, {"onednn", "mine"}), "onednn mine");
  }
}

TEST(UserProvidersTest, SeeSizesAsIntegersAndWeightsAsConstants) {
  const auto mine = std::make_shared<Eagerly>(Names{"linear"});
  Names seen;
  std::vector<const void*> weights;
  mine->inspect = [&](const Node& call) {
    seen.push_back(call.type().ToString());
    EXPECT_EQ(call.input(0)->kind(), Node::Kind::kPlaceholder);
    weights.push_back(CapturedValue(*call.input(1)).data());
    return true;
  };
  const Program program = TraceList(Layer(), {Random({5, 32})}, {.mode = TraceMode::kSymbolic});
  const Executable executable = ValueOrThrow(Compile(program, {.providers = {mine}}));
  for (const int rows : {2, 7, 2, 0}) RunOrThrow(executable, {Random({rows, 32})});
  EXPECT_THAT(seen, ElementsAre("f32[2, 64]", "f32[7, 64]", "f32[0, 64]"));
  EXPECT_THAT(weights, testing::Each(program.captures()[0].data()));
}

TEST(UserProvidersTest, WhatTheyDeclineGoesOn) {
  const auto mine = std::make_shared<Eagerly>(Names{"linear", "sin", "test_log"});
  mine->inspect = [](const Node& /*call*/) { return false; };
  const ListFunction layer = Layer();
  const ListFunction logged = [&](const List& in) -> List { return {Log(layer(in)[0])}; };
  EXPECT_EQ(Checked(logged, {Random({5, 32})}, {.providers = {mine}}),
            "reference simd simd reference");
  EXPECT_EQ(TakeLog().size(), 3);
}

TEST(UserProvidersTest, ACustomOpThatOneTakesCutsNoStageAndKeepsItsOrder) {
  const ListFunction logs = [](const List& in) -> List {
    const Tensor late = in[0] * 3;
    Log(in[0] + 1);
    Log(full({1}, 7.0));
    Log(in[0] + 1);
    return {Log(late) + 1};
  };
  const List inputs = {full({1}, 1.0)};
  for (const Names& ops : {Names{}, Names{"test_log"}}) {
    const Executable executable =
        CompileList(logs, inputs, {.providers = {std::make_shared<Eagerly>(ops)}});
    EXPECT_EQ(executable.ToString().find("call: ") == std::string::npos, !ops.empty());
    EXPECT_THAT(TakeLog(), testing::IsEmpty());
    EXPECT_EQ(RunOrThrow(executable, inputs)[0].item<float>(), 4);
    EXPECT_THAT(TakeLog(), ElementsAre(2, 7, 2, 3));
  }
}

TEST(UserProvidersTest, GetWholePartitionsAsTheyAgreedToThem) {
  const Names ops = {"matmul", "permute", "add", "mul", "sigmoid"};
  const auto mine = std::make_shared<Eagerly>(ops, /*partitions=*/true);
  mine->inspect = [&](const Node& call) {
    for (const Node& node : *call.attr("body").graph()) {
      EXPECT_TRUE(node.type().is_static());
      EXPECT_TRUE(!node.is_call() || mine->Takes(node)) << node;
    }
    return true;
  };
  const Tensor weight = Random({8, 8});
  const auto block = [&](const Tensor& x) {
    return silu(linear(softmax(silu(linear(x, weight)), -1), weight));
  };
  const ListFunction model = [&](const List& in) -> List {
    return {Cond(sum(in[0]) < 1e9, block, [](const Tensor& x) { return x; }, block(in[0]))};
  };
  const Program program = TraceList(model, {Random({5, 8})}, {.mode = TraceMode::kSymbolic});
  const Executable executable = ValueOrThrow(Compile(program, {.providers = {mine}}));
  for (const int rows : {1, 6}) {
    const List inputs = {Random({rows, 8})};
    EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(model, inputs), 1e-5));
    EXPECT_THAT(KernelsOf(executable, inputs), testing::ContainsRegex("(mine:partition.*){4}"));
    EXPECT_THAT(KernelsOf(executable, inputs), Not(testing::ContainsRegex("gemm|(mine.*){5}")));
  }
  mine->inspect = [](const Node& /*call*/) { return false; };
  const List inputs = {Random({3, 8})};
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs), OnReference(model, inputs), 1e-5));
}

TEST(UserProvidersTest, SeveralShareAGraphInTheirOrder) {
  const ListFunction chain = [](const List& in) -> List { return {exp(cos(sin(in[0])))}; };
  const auto first = std::make_shared<Eagerly>(Names{"sin"}, true, "first");
  const auto second = std::make_shared<Eagerly>(Names{"sin", "cos"}, true, "second");
  EXPECT_EQ(Checked(chain, {Random({9})}, {.providers = {first, second}}), "first second simd");
  EXPECT_EQ(Checked(chain, {Random({9})},
                    {.kernels = {"second", "first", "simd"}, .providers = {first, second}}),
            "second simd");
}

TEST(UserProvidersTest, MayTakeAPartitionThatIsInTheProgram) {
  const Program whole = TraceList(Layer(), {Random({5, 32})});
  const Program parts =
      ValueOrThrow(Partition(whole, [](const Node& call) { return !call.Calls(prim::sin); }));
  const List inputs = {Random({5, 32})};
  EXPECT_EQ(KernelsOf(ValueOrThrow(Compile(parts)), inputs), "simd:gemm simd:fused");
  const Executable executable =
      ValueOrThrow(Compile(parts, {.providers = {std::make_shared<Eagerly>(Names{"partition"})}}));
  EXPECT_EQ(KernelsOf(executable, inputs), "mine:partition simd:fused");
}

TEST(UserProvidersTest, LeaveNoMarkOnAnEnclosingTrace) {
  const auto mine = std::make_shared<Eagerly>(Names{"matmul", "permute", "add"}, true);
  mine->inspect = [](const Node& /*call*/) { return cos(ones({2})).has_data(); };
  const Program layer = TraceList(Layer(), {Random({5, 32})});
  const ListFunction outer = [&](const List& in) -> List {
    const Executable executable = ValueOrThrow(Compile(layer, {.providers = {mine}}));
    EXPECT_THAT(executable.ToString(), HasSubstr("[mine]"));
    return RunOrThrow(executable, in);
  };
  const ListFunction plain = [&](const List& in) { return layer.Call(in); };
  EXPECT_EQ(TraceList(outer, {Random({5, 32})}).ToString(),
            TraceList(plain, {Random({5, 32})}).ToString());
}

// Its kernel of `sin` computes nothing, and shows what it is given.
class Probe final : public KernelProvider {
 public:
  std::string name() const override { return "probe"; }
  bool Takes(const Node& call) const override { return call.Calls(prim::sin); }
  std::optional<Kernel> Prepare(const Node& /*call*/,
                                const kernels::Threads& /*threads*/) const override {
    return Kernel{run, scratch_bytes};
  }

  std::function<void(const RunContext&)> run;
  size_t scratch_bytes = 1 << 20;
};

TEST(UserProvidersTest, RunInThePlansArenaThreadsAndLimits) {
  const auto probe = std::make_shared<Probe>();
  std::stop_source stop;
  std::atomic<int> tasks = 0;
  probe->run = [&](const RunContext& context) {
    EXPECT_EQ(context.threads.count(), 3);
    std::fill_n(context.scratch, probe->scratch_bytes, std::byte{1});
    context.threads.BalancedFor(3, 1000, [&](int64_t /*task*/, int /*share*/) {
      stop.request_stop();
      ++tasks;
    });
  };
  const ListFunction wave = [](const List& in) -> List { return {sin(in[0])}; };
  const List inputs = {Random({4})};
  const CompileOptions options = {.threads = 3, .providers = {probe}};
  const Executable executable = CompileList(wave, inputs, options);
  EXPECT_TRUE(absl::IsCancelled(executable.Run(inputs, {.stop = stop.get_token()}).status()));
  EXPECT_LE(tasks, 3);
  EXPECT_GE(executable.statistics().arena_bytes, probe->scratch_bytes);
  EXPECT_TRUE(
      absl::IsResourceExhausted(executable.Run(inputs, {.memory_bytes = 1 << 19}).status()));
  probe->scratch_bytes = std::numeric_limits<size_t>::max();
  EXPECT_TRUE(absl::IsResourceExhausted(CompileList(wave, inputs, options).Run(inputs).status()));
  probe->run = nullptr;
  EXPECT_THAT(CompileList(wave, inputs, options).Run(inputs).status().message(),
              HasSubstr("no `run`"));
}

TEST(SeveralResultsTest, APrimitiveGivesThemInsideAStageAndToLaterOnes) {
  const ListFunction best = [](const List& in) -> List {
    const auto [values, positions] = topk(in[0] * 2, 3, -1);
    const Tensor doubled =
        Cond(sum(values) > 0, [&] { return values * 2; }, [&] { return values; });
    return {doubled, positions, sort(in[0], 0).second + 1};
  };
  for (const int rows : {0, 1, 40}) EXPECT_TRUE(BothPathsAgree(best, {Random({rows, 9})})) << rows;
  const ListFunction sorted = [](const List& in) -> List { return {exp(sort(-in[0], 0).first)}; };
  const Executable executable = CompileList(sorted, {Random({9})});
  EXPECT_EQ(KernelsOf(executable, {Random({9})}), "simd:fused simd:sort simd:fused");
  EXPECT_THAT(executable.ToString(), Not(HasSubstr("call: ")));
}

TEST(SeveralResultsTest, ThoseOfConstantsAreFolded) {
  const Tensor table = Random({9});
  const ListFunction shift = [&](const List& in) -> List { return {in[0] + sort(table, 0).first}; };
  EXPECT_EQ(Checked(shift, {Random({9})}, {}), "simd");
}

TEST(ProvidersTest, CheckingDataCutsNoStage) {
  const ListFunction hot = [](const List& in) -> List { return {one_hot(in[0], 5)}; };
  const Executable executable = CompileList(hot, {arange(3)});
  EXPECT_THAT(executable.ToString(), Not(HasSubstr("call: ")));
  EXPECT_TRUE(Agree(RunOrThrow(executable, {arange(3)}), OnReference(hot, {arange(3)})));
  EXPECT_FALSE(executable.Run({arange(3) + 3}).ok());
}

}  // namespace
}  // namespace isotrace
