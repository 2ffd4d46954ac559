// The bindings of layers that do more than pass arguments on, and complex tensors.
#include <cmath>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

std::string C64(const std::vector<Size>& sizes) { return Meta(kC64, sizes); }
std::string Bool(bool value) { return Literal("bool", value ? "true" : "false"); }
std::string FloatLiteral(const char* value) { return Literal("float", value); }

std::vector<Tensor> Results(const Module& module, const std::vector<Tensor>& inputs) {
  return Verified(LoadPt2(module.Save())).Call(inputs);
}

TEST(Pt2Layers, TrainingUpdatesTheRunningStatistics) {
  Module m;
  const std::string x = m.Input("x", F32({2, 1})), mean = m.Input("mean", F32({1})),
                    var = m.Input("var", F32({1}));
  m.Return({m.Call("aten.batch_norm.default",
                   {{"input", x},
                    {"running_mean", mean},
                    {"running_var", var},
                    {"training", Bool(true)},
                    {"momentum", FloatLiteral("0.5")},
                    {"eps", FloatLiteral("0.0")}},
                   "y", F32({2, 1})),
            mean, var});
  const std::vector<Tensor> results =
      Results(m, {Floats({1, 5}, {2, 1}), Floats({1}), Floats({2})});
  EXPECT_TRUE(Near({results[0], results[1], results[2]},
                   {Floats({-1, 1}, {2, 1}), Floats({2}), Floats({5})}));
}

TEST(Pt2Layers, InferenceOnAGpuSavesTheRunningStatistics) {
  Module m;
  const std::vector<std::string> results = {
      m.Declare("y", F32({1, 1})), m.Declare("saved_mean", F32({1})), m.Declare("rstd", F32({1}))};
  m.Node("aten._native_batch_norm_legit_no_training.default",
         {{"input", m.Input("x", F32({1, 1}))},
          {"running_mean", m.Input("mean", F32({1}))},
          {"running_var", m.Input("var", F32({1}))},
          {"eps", FloatLiteral("1.0")}},
         results);
  m.Return(results);
  EXPECT_TRUE(Near(Results(m, {Floats({7}, {1, 1}), Floats({1}), Floats({3})}),
                   {Floats({3}, {1, 1}), Floats({1}), Floats({0.5})}));
}

TEST(Pt2Layers, TheMeanBesideASpreadSurvivesASumThatOverflows) {
  for (const char* op : {"aten.var_mean.correction", "aten.std_mean.correction"}) {
    Module m;
    const std::vector<std::string> results = {m.Declare("spread", F32({2})),
                                              m.Declare("mean", F32({2}))};
    m.Node(op, {{"self", m.Input("x", F32({2, 8}))}, {"dim", Ints({1})}}, results);
    m.Return(results);
    const Tensor values = Floats({8e37, 3});
    EXPECT_TRUE(Near(Results(m, {expand(unsqueeze(values, 1), {2, 8})}), {zeros({2}), values}));
  }
}

TEST(Pt2Layers, AnLstmFindsItsProjectionsByCounting) {
  const RecurrentWeights weights = {
      .input = Sample({8, 3}, 1), .hidden = Sample({8, 1}, 2), .projection = Sample({1, 2}, 3)};
  const auto module = [](int64_t layers) {
    Module m;
    const std::string x = m.Input("x", F32({4, 1, 3}));
    m.Input("h", F32({1, 1, 1}));
    m.Input("c", F32({1, 1, 2}));
    m.Input("w", F32({8, 3}));
    m.Input("u", F32({8, 1}));
    m.Input("p", F32({1, 2}));
    const std::string y = m.Declare("y", F32({4, 1, 1}));
    m.Node("aten.lstm.input",
           {{"input", x},
            {"hx", Refs({"h", "c"})},
            {"params", Refs({"w", "u", "p"})},
            {"has_biases", Bool(false)},
            {"num_layers", Int(layers)},
            {"dropout", FloatLiteral("0.5")},
            {"train", Bool(false)},
            {"bidirectional", Bool(false)},
            {"batch_first", Bool(false)}},
           {y, m.Declare("last_h", F32({1, 1, 1})), m.Declare("last_c", F32({1, 1, 2}))});
    m.Return({y});
    return m;
  };
  const Tensor x = Sample({4, 1, 3}), h = Sample({1, 1, 1}), c = Sample({1, 1, 2});
  EXPECT_TRUE(
      Near(Results(module(1), {x, h, c, weights.input, weights.hidden, weights.projection})[0],
           lstm(x, h, c, {weights}).output));
  EXPECT_ERROR(LoadPt2(module(2).Save()), "3 parameters do not suit 2 layers");
}

TEST(Pt2Layers, ARangeMayEndAtAFloatFromData) {
  Module m;
  const std::string end = Literal("sym_float", R"({"as_name": "end"})");
  m.Node("aten.item.default", {{"self", m.Input("x", F32({}))}}, {end});
  m.Return({m.Call("aten.arange.start_step", {{"start", Int(3)}, {"end", end}, {"step", Int(-1)}},
                   "y", F32({{"Symbol('u0')", -1}}))});
  EXPECT_TRUE(Near(Results(m, {Floats({0.5}, {})})[0], Floats({3, 2, 1})));
}

TEST(Pt2Complex, InputsWeightsAndOutputsArePairs) {
  Module m;
  // The weight is the second and fourth number of its storage: i and 2.
  const std::string w =
      m.Weight("buffer", "b_w", Meta(kC64, {2}, {2}, 1), "w", Floats({9, 9, 0, 1, 9, 9, 2, 0}));
  const std::string product = m.Call(
      "aten.mul.Tensor", {{"self", m.Input("z", C64({2}))}, {"other", w}}, "product", C64({2}));
  const std::string sum =
      m.Call("aten.add.Tensor", {{"self", product}, {"other", Int(1)}}, "sum", C64({2}));
  m.Return({sum, m.Call("aten.abs.default", {{"self", product}}, "abs", F32({2}))});
  EXPECT_TRUE(Near(Results(m, {Floats({3, 4, 0, -1}, {2, 2})}),
                   {Floats({-3, 3, 1, -2}, {2, 2}), Floats({5, 2})}));
}

TEST(Pt2Complex, AWriteToASliceOfASpectrumReachesItsInverse) {
  Module m;
  const std::string spectrum =
      m.Call("aten.fft_rfft.default", {{"self", m.Input("x", F32({4}))}}, "spectrum", C64({3}));
  const std::string constant =
      m.Call("aten.slice.Tensor", {{"self", spectrum}, {"end", Int(1)}}, "constant", C64({1}));
  m.Call("aten.mul_.Tensor", {{"self", constant}, {"other", Int(0)}}, "zeroed", C64({1}));
  m.Return({m.Call("aten.fft_irfft.default", {{"self", spectrum}}, "centred", F32({4}))});
  EXPECT_TRUE(Near(Results(m, {Floats({1, 2, 3, 6})})[0], Floats({-2, -1, 0, 3})));
}

TEST(Pt2Complex, AWriteThroughAConjugateReachesItsBase) {
  // z is 1 + 2i and 3 + 4i, and `write` changes a view of its conjugate.
  const auto after = [](void (*write)(Module&, const std::string&)) {
    Module m;
    const std::string z = m.Input("z", C64({2}));
    const std::string mirror = m.Call("aten._conj.default", {{"self", z}}, "mirror", C64({2}));
    write(m, mirror);
    m.Return({z, mirror});
    const std::vector<Tensor> results = Results(m, {Floats({1, 2, 3, 4}, {2, 2})});
    EXPECT_TRUE(Near(results[1], results[0] * Floats({1, -1})));
    return flatten(results[0]);
  };
  EXPECT_TRUE(Near(after([](Module& m, const std::string& mirror) {
                     m.Call("aten.mul_.Tensor", {{"self", mirror}, {"other", Int(2)}}, "a",
                            C64({2}));
                   }),
                   Floats({2, 4, 6, 8})));
  EXPECT_TRUE(Near(
      after([](Module& m, const std::string& mirror) {
        const std::string part = m.Call("aten.imag.default", {{"self", mirror}}, "part", F32({2}));
        m.Call("aten.add_.Tensor", {{"self", part}, {"other", Int(10)}}, "a", F32({2}));
      }),
      Floats({1, -8, 3, -6})));
  EXPECT_TRUE(Near(after([](Module& m, const std::string& mirror) {
                     const std::string copy =
                         m.Call("aten.resolve_conj.default", {{"self", mirror}}, "copy", C64({2}));
                     m.Call("aten.zero_.default", {{"self", copy}}, "a", C64({2}));
                   }),
                   Floats({1, 2, 3, 4})));
}

TEST(Pt2Layers, AWriteThroughANegatedViewReachesItsBase) {
  Module m;
  const std::string x = m.Input("x", F32({2}));
  const std::string opposite =
      m.Call("aten._neg_view.default", {{"self", x}}, "opposite", F32({2}));
  m.Call("aten.relu_.default", {{"self", opposite}}, "a", F32({2}));
  m.Return({x});
  EXPECT_TRUE(Near(Results(m, {Floats({-1, 2})})[0], Floats({-1, 0})));
}

TEST(Pt2Layers, OutSetsTheDTypeOfTheArithmetic) {
  const auto into = [](std::string_view op, const std::string& dim, int dtype,
                       const std::vector<Size>& sizes, const Tensor& x) {
    Module m;
    const std::string self = m.Input("x", F32({3}));
    const std::string out =
        m.Call("aten.empty.memory_format",
               {{"size", Ints({0})}, {"dtype", Literal("scalar_type", std::to_string(dtype))}},
               "out", Meta(dtype, {0}));
    m.Return({m.Call(op, {{"self", self}, {"dim", dim}, {"out", out}}, "y", Meta(dtype, sizes))});
    return Results(m, {x})[0];
  };
  const Tensor small = Floats({0.6, 0.6, 0.6}), large = Floats({1.5, 2.5, 3.5});
  EXPECT_TRUE(Near(into("aten.cumsum.out", Int(0), kI64, {3}, small), isotrace::Ints({0, 0, 0})));
  EXPECT_TRUE(Near(into("aten.cumprod.out", Int(0), kI64, {3}, large), isotrace::Ints({1, 2, 6})));
  EXPECT_EQ(into("aten.sum.IntList_out", Ints({0}), kI64, {}, large).item<int64_t>(), 6);
  EXPECT_EQ(into("aten.prod.int_out", Int(0), kI64, {}, large).item<int64_t>(), 6);
  // Neither result has an f32.
  EXPECT_EQ(into("aten.mean.out", Ints({0}), kF64, {}, Floats({0x3p30, 3, 0})).item<double>(),
            0x1p30 + 1);
  EXPECT_EQ(into("aten.var.out", Ints({0}), kF64, {}, Floats({-4097, 0, 4097})).item<double>(),
            4097.0 * 4097);
}

TEST(Pt2Layers, AMatrixNormComparesColumnsRowsOrSingularValues) {
  const auto module = [](const std::string& ord) {
    Module m;
    m.Return({m.Call("aten.linalg_norm.default",
                     {{"self", m.Input("x", F32({2, 2}))}, {"ord", ord}}, "y", F32({}))});
    return m;
  };
  const Tensor x = Floats({1, -2, 3, 4}, {2, 2});
  EXPECT_EQ(Results(module(Int(1)), {x})[0].item<float>(), 6);
  EXPECT_EQ(Results(module(FloatLiteral(R"("-Infinity")")), {x})[0].item<float>(), 3);
  EXPECT_FLOAT_EQ(Results(module(Int(2)), {x})[0].item<float>(), std::sqrt(15 + std::sqrt(125.0F)));
}

TEST(Pt2Layers, TheNormOfAnEmptyMatrixIsZero) {
  Module m;
  m.Return({m.Call("aten.linalg_norm.default",
                   {{"self", m.Input("x", F32({0, 0}))}, {"ord", Int(1)}}, "y", F32({}))});
  EXPECT_EQ(Results(m, {Floats({}, {0, 0})})[0].item<float>(), 0);
}

TEST(Pt2Complex, NoRealOpSeesThePairs) {
  Module m;
  m.Return({m.Call("aten.sin.default", {{"self", m.Input("z", C64({2}))}}, "y", C64({2}))});
  // The sine of i is i times the hyperbolic sine of 1.
  EXPECT_TRUE(Near(Verified(LoadPt2(m.Save())).Call({Floats({0, 1, 0, 0}, {2, 2})})[0],
                   Floats({0, 1.1752012, 0, 0}, {2, 2})));
}

}  // namespace
}  // namespace isotrace::exported
