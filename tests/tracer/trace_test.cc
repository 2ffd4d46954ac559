// Trace's options, nested arguments, and what a Program checks.
#include <limits>
#include <map>
#include <optional>
#include <unordered_map>

#include "isotrace/tests/support/tensors.h"

namespace isotrace {
namespace {

constexpr DType kF32 = DType::kFloat32;

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
};
ISOTRACE_STRUCT(Layer, weight, bias);

struct Model {
  std::vector<Layer> layers;
  double scale = 1;
};
ISOTRACE_STRUCT(Model, layers, scale);

std::string Placeholders(const Program& program) {
  std::string text;
  for (const Node* node : program.graph().placeholders())
    absl::StrAppend(&text, node->name(), ": ", node->type(), "; ");
  return text;
}

TEST(Trees, NamePlaceholdersAndComeBackWhole) {
  using Inputs = std::unordered_map<std::string, Tensor>;
  using Result = std::tuple<std::map<int, Tensor>, SymInt, std::string, std::optional<Tensor>>;
  const auto function = [](const Model& model, const Inputs& inputs, const SymInt& count,
                           bool negate) {
    Tensor x = inputs.at("x") + inputs.at("a.b");
    for (const Layer& layer : model.layers)
      x = linear(x, layer.weight, layer.bias.value_or(Tensor()));
    return Result({{7, (negate ? -x : x) * model.scale}}, count * x.size(0), "done", std::nullopt);
  };
  const Model model = {{{Sample({3, 2}), Sample({3})}, {Sample({1, 3}), std::nullopt}}, 0.5};
  const Inputs example = {{"x", Sample({4, 2})}, {"a.b", Sample({2})}};
  const Program program = Traced({.mode = TraceMode::kSymbolic, .names = {"model", "in"}}, function,
                                 model, example, SymInt(3), true);
  EXPECT_EQ(Placeholders(program),
            "model_layers_0_weight: f32[s0, s1]; model_layers_0_bias: f32[s2]; "
            "model_layers_1_weight: f32[s3, s4]; "
            "in_a_b: f32[s5]; in_x: f32[s6, s7]; arg2: number[s8]; ");

  const Inputs inputs = {{"x", Sample({5, 2}, 1)}, {"a.b", Sample({2}, 2)}};
  const auto [outputs, size, text, nothing] =
      program.Invoke<Result>(model, inputs, SymInt(10), true);
  EXPECT_TRUE(Near(outputs.at(7), std::get<0>(function(model, inputs, 10, true)).at(7)));
  EXPECT_EQ(size.value(), 50);
  EXPECT_EQ(text, "done");
  EXPECT_FALSE(nothing.has_value());
  EXPECT_FAILS(program.Invoke<Result>(model, inputs, SymInt(10), false), "size, true]",
               "size, false]");
  EXPECT_FAILS(program.Invoke<Tensor>(model, inputs, SymInt(10), true),
               "is not the one that is expected");
}

TEST(Trees, GoByNameBetweenMapsAndStructs) {
  using Named = std::map<std::string, Tensor>;
  const Tensor two = Floats({2}), five = Floats({5});
  // A map has the bias first, and the struct the weight.
  const Program on_struct =
      Traced({}, [](const Layer& in) { return in.weight - *in.bias; }, Layer{two, two});
  EXPECT_TRUE(Near(on_struct.Invoke(Named{{"bias", two}, {"weight", five}}), Floats({3})));
  EXPECT_FAILS(on_struct.Invoke(Named{{"bias", two}, {"other", five}}), "the program takes");
  const Program gives_map = Traced({}, [&] { return Named{{"bias", two}, {"weight", five}}; });
  EXPECT_TRUE(Near(gives_map.Invoke<Layer>().weight, five));
  EXPECT_FAILS((gives_map.Invoke<std::map<int, Tensor>>()), "'bias' is no integer");
}

TEST(Trees, MapOverEqualStructures) {
  const Model model = {{{Floats({1}), Floats({2})}}, 3};
  const Model doubled =
      TreeMap([](const Tensor& a, const Tensor& b) { return a + b; }, model, model);
  EXPECT_TRUE(Near(Flatten(doubled).leaves, {Floats({2}), Floats({4})}));
  EXPECT_EQ(doubled.scale, 3);
  EXPECT_FAILS(TreeMap([](const Tensor& a, const Tensor&) { return a; }, model, Model()),
               "structure");
}

const auto kMasked = [](const Tensor& x, const Tensor& mask) { return x * unsqueeze(mask, 1); };

TEST(Dims, AreChosenForEachDimensionAndSharedByName) {
  for (const TraceMode mode : kTraceModes) {
    const Program program = Traced({.mode = mode,
                                    .names = {"x", "mask"},
                                    .dims = {{"x", {Dim::Named("batch", {1, 8}), Dim::Static()}},
                                             {"mask", {Dim::Named("batch")}}}},
                                   kMasked, Sample({1, 3}), Sample({1}));
    EXPECT_EQ(Placeholders(program), "x: f32[batch, 3]; mask: f32[batch]; ");
    EXPECT_TRUE(program.guards().empty());
    EXPECT_TRUE(
        Near(program.Call({Sample({8, 3}), Sample({8})})[0], kMasked(Sample({8, 3}), Sample({8}))));
    EXPECT_FAILS(program.Call({Sample({9, 3}), Sample({9})}),
                 "size batch of x must be in [1, 8], but is 9");
    EXPECT_FAILS(program.Call({Sample({2, 3}), Sample({1})}),
                 "input mask must be f32[batch], but is f32[1]", "batch = 2");
    EXPECT_FAILS(program.Call({Sample({2, 4}), Sample({2})}),
                 "input x must be f32[batch, 3], but is f32[2, 4]");
  }
}

TEST(Dims, ThatDoNotFitAreNamed) {
  const auto trace = [](decltype(TraceOptions::dims) dims) {
    return Trace({.names = {"x", "mask"}, .dims = std::move(dims)}, kMasked, Sample({2, 3}),
                 Sample({2}));
  };
  EXPECT_ERROR(trace({{"y", {}}}), "given for y", "x, mask");
  EXPECT_ERROR(trace({{"x", {Dim::Dynamic()}}}), "x has 2 dimensions");
  EXPECT_ERROR(trace({{"mask", {Dim::Dynamic({3, 4})}}}), "must be in [3, 4], but is 2");
  EXPECT_ERROR(trace({{"x", {Dim::Named("n"), Dim::Named("n")}}}), "is 3, but elsewhere it is 2");
  EXPECT_ERROR(trace({{"mask", {Dim::Named("batch size")}}}), "cannot name a size");
  EXPECT_ERROR(
      Trace({.names = {"a", "b"}}, [](const Tensor& x) { return x; }, Sample({1})), "2 names");
}

TEST(Shapes, AreEnoughToTrace) {
  const SymInt batch = Symbol("batch", {2, 64});
  const auto function = [](const Tensor& x, const Tensor& mask) {
    return x.size(0) > 1 ? kMasked(x, mask) : x;
  };
  for (const TraceMode mode : kTraceModes) {
    const Program program = Traced({.mode = mode}, function, Tensor::Fake(kF32, {batch, 3}),
                                   Tensor::Fake(kF32, {batch}));
    EXPECT_EQ(Placeholders(program), "arg0: f32[batch, 3]; arg1: f32[batch]; ");
    EXPECT_TRUE(
        Near(program.Call({Sample({5, 3}), Sample({5})})[0], kMasked(Sample({5, 3}), Sample({5}))));
  }
  EXPECT_ERROR(
      Trace([](const Tensor& x) { return x.size(0) > 4 ? x : -x; }, Tensor::Fake(kF32, {batch})),
      "batch >= 5", "no example");
}

TEST(Sizes, FromDataAreCheckedWhenTheyAreKnown) {
  const auto function = [](const Tensor& x, const Tensor& y) {
    return masked_select(x, x > 0) + masked_select(y, y > 0);
  };
  for (const TraceMode mode : kTraceModes) {
    const Program program =
        Traced({.mode = mode}, function, Floats({1, -1, 2}), Floats({3, 4, -5}));
    EXPECT_TRUE(Near(program.Call({Floats({1, 2, 3}), Floats({1, 1, 1})})[0], Floats({2, 3, 4})));
    EXPECT_FAILS(program.Call({Floats({1, 2, 3}), Floats({1, 1, -1})}), "the guard u0 == u1 fails");
  }
  const Program bounded =
      Traced({}, [](const Tensor& n) { return ones({item(n, {0, 4})}); }, Ints({2}));
  EXPECT_TRUE(bounded.guards().empty());
  EXPECT_FAILS(bounded.Call({Ints({5})}), "5 is outside the declared range [0, 4]");
}

TEST(Sizes, ReadAsIntegersAreGuarded) {
  const auto function = [](const Tensor& x) {
    return x + Floats(std::vector<float>(x.size(0).value(), 1));
  };
  EXPECT_FAILS(Traced({.mode = TraceMode::kSymbolic}, function, Sample({3})).Call({Sample({1})}),
               "the guard s0 == 3");
}

TEST(Program, NamesWhatIsWrongWithItsInputs) {
  const Program program = Traced({.names = {"x", "mask"}}, kMasked, Sample({2, 3}), Sample({2}));
  EXPECT_FAILS(program.Call({Sample({2, 3})}), "expected 2 inputs (x, mask), but got 1");
  EXPECT_FAILS(program.Call({Sample({2, 3}), Ints({1, 2})}),
               "input mask must be f32[2], but is i64[2]");
  EXPECT_FAILS(program.Call({Sample({6}), Sample({2})}),
               "input x must be f32[2, 3], but is f32[6]");
  EXPECT_FAILS(program.Call({Tensor(), Sample({2})}), "input x must be f32[2, 3], but is none");
}

TEST(Program, ParsesWithItsCaptures) {
  const Tensor weight = Sample({2, 3});
  const Program program =
      Traced({}, [&](const Tensor& x) { return linear(x, weight); }, Sample({3}));
  const Program parsed = Verified(Program::Parse(program.ToString(), program.captures()));
  EXPECT_TRUE(Near(parsed.Invoke(ones({3})), sum(weight, 1)));
  EXPECT_ERROR(Program::Parse(program.ToString()), "1 captures, but 0 values");
  EXPECT_ERROR(Program::Parse(program.ToString(), {Sample({3})}), "must be f32[2, 3]");
}

TEST(Nodes, KnowTheirLineAndScopeThroughReplayAndDecomposition) {
  const int line = __LINE__ + 3;
  const auto function = [](const Tensor& x) {
    const NameScope outer("encoder"), inner("layer0");
    return softmax(x, 0) * 2 + ones({2});
  };
  const Program program = Traced({}, function, Sample({2}));
  const Program replayed = Traced(
      {},
      [&](const Tensor& x) {
        const NameScope scope("model");
        return program.Call({x});
      },
      Sample({2}));
  for (const Program& traced :
       {program, replayed, Verified(Decompose(program, Decompositions::All()))}) {
    for (const Node& node : traced.graph()) {
      if (!node.is_call()) continue;
      EXPECT_EQ(ToString(node.source()), absl::StrCat("tests/tracer/trace_test.cc:", line))
          << node.name();
      EXPECT_EQ(node.scope(),
                &traced.graph() == &replayed.graph() ? "model/encoder/layer0" : "encoder/layer0");
    }
  }
}

TEST(Errors, NameTheOpTheShapesAndTheLine) {
  for (const TraceMode mode : kTraceModes) {
    const int line = __LINE__ + 1;
    const auto function = [](const Tensor& x) { return linear(x, Sample({4, 5})); };
    EXPECT_ERROR(Trace({.mode = mode}, function, Sample({2, 3})), "linear(f32[", "f32[4, 5]",
                 absl::StrCat("trace_test.cc:", line, ")"));
  }
}

TEST(Length, IsNoLimitToTracingReplayOrDestruction) {
  const auto chain = [](Tensor x) {
    for (int i = 0; i < 200'000; ++i) x = x + 1;
    return x;
  };
  const Program program = Traced({}, chain, Floats({0}));
  EXPECT_EQ(program.Call({Floats({5})})[0].item<float>(), 200'005);
}

TEST(Guards, CoverAnErrorThatTheFunctionCaught) {
  const auto function = [](const Tensor& x, const Tensor& y) {
    return Catch([&] { return x + y; }).value_or(x);
  };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, function, ones({3}), ones({2}));
  EXPECT_TRUE(Near(program.Invoke(ones({5}), ones({4})), ones({5})));
  EXPECT_FAILS(program.Invoke(ones({4}), ones({4})), "the guard s0 != s1 fails");
}

TEST(Sizes, FromDataAreBoundsAndPositionsOfEitherSign) {
  const auto parts = [](const Tensor& x, const Tensor& at) {
    const SymInt n = item(at);
    return cat({slice(x, 0, n), slice(x, 0, 0, n)});
  };
  const auto element = [](const Tensor& x, const Tensor& at) { return select(x, 0, item(at)); };
  const Tensor x = Floats({1, 2, 3});
  for (const TraceMode mode : kTraceModes) {
    const Program rotate = Traced({.mode = mode}, parts, x, Ints({1}));
    const Program pick = Traced({.mode = mode}, element, x, Ints({1}));
    for (int64_t n = -5; n <= 5; ++n) {
      EXPECT_TRUE(Near(rotate.Invoke(x, Ints({n})), parts(x, Ints({n})))) << n;
      if (n >= -3 && n < 3) {
        EXPECT_EQ(pick.Invoke(x, Ints({n})).item<int>(), (n + 3) % 3 + 1);
      } else {
        EXPECT_FAILS(pick.Invoke(x, Ints({n})), "the guard");
      }
    }
  }
}

TEST(Sizes, MayBeEmptyInTheExampleOfASoftmax) {
  const auto function = [](const Tensor& x) { return softmax(x, 0) + logsumexp(x, 0); };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, function, zeros({0, 2}));
  EXPECT_TRUE(Near(program.Invoke(zeros({0, 3})), zeros({0, 3})));
  EXPECT_FAILS(program.Invoke(zeros({1, 3})), "the guard");
}

TEST(Sizes, ThatAreNamedMayBeNegative) {
  const Program program = Traced(
      {.dims = {{"arg0", {Dim::Named("n", Range::All())}}}}, [](const SymInt& n) { return n * 2; },
      SymInt(-3));
  EXPECT_EQ(program.Invoke<SymInt>(SymInt(-4)).value(), -8);
}

TEST(Sizes, MustEachBeGivenByAnArgument) {
  const SymInt n = Symbol("n");
  EXPECT_ERROR(Trace([](const Tensor& x) { return sin(x); }, Tensor::Fake(kF32, {2 * n})),
               "arg0 has the size 2*n, but no argument has the size n itself");
}

TEST(Leaks, FromRealModeHaveTheirOwnSizes) {
  Tensor leaked;
  Traced(
      {.dims = {{"arg0", {Dim::Dynamic()}}}}, [&](const Tensor& x) { return leaked = -x; },
      ones({2}));
  EXPECT_TRUE(Near(zeros_like(leaked), Floats({0, 0})));
}

TEST(Errors, RefuseAGeneratorThatAGraphCouldNotRepeat) {
  const auto seeded = [] {
    Generator own(7);
    const GeneratorScope scope(own);
    return rand({2});
  };
  for (const TraceMode mode : kTraceModes)
    EXPECT_ERROR(Trace({.mode = mode}, seeded), "rand cannot be traced under a GeneratorScope");
}

TEST(Sizes, OfSlicesAreRightForEveryKindOfBound) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  const std::vector<std::optional<SymInt>> bounds = {{}, -kMost - 1, -kMost,    -3,   -1,
                                                     0,  2,          kMost - 1, kMost};
  const auto function = [&](const Tensor& x) {
    std::vector<Tensor> parts;
    for (const Tensor& whole : {x, slice(x, 0, 1)}) {
      for (const auto& start : bounds) {
        for (const auto& end : bounds) parts.push_back(ones(slice(whole, 0, start, end).shape()));
      }
    }
    return parts;
  };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, function, ones({4}));
  for (int size = 0; size < 7; ++size)
    EXPECT_TRUE(Near(program.Call({ones({size})}), function(ones({size})))) << size;
}

TEST(Sizes, StaySmallAlongAChainOfSlices) {
  const auto function = [](Tensor x) {
    for (int i = 0; i < 20; ++i) x = cat({slice(x, 0, -3), slice(x, 0, 0, -3)});
    for (int i = 0; i < 20; ++i) x = slice(slice(x, 0, 1), 0, 1, -1);
    return x;
  };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, function, arange(70));
  EXPECT_TRUE(program.guards().empty());
  for (const int size : {0, 2, 64})
    EXPECT_TRUE(Near(program.Invoke(arange(size)), function(arange(size))));
}

}  // namespace
}  // namespace isotrace
