// Numbers that an exported graph computes in each run: positions, sizes and scalar arguments.
#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

Program LoadModule(const Module& module) { return Verified(LoadPt2(module.Save())); }

Size Dynamic(std::string_view name, int64_t example) {
  return {absl::StrCat("Symbol('", name, "', positive=True, integer=True)"), example};
}
Size FromData(std::string_view name) { return {absl::StrCat("Symbol('", name, "')"), -1}; }

void AssertNotNegative(Module& m, const std::string& size) {
  const std::string holds = Literal("sym_bool", R"({"as_name": "ge"})");
  m.Node("_operator.ge", {{"a", size}, {"b", Int(0)}}, {holds});
  m.Node("aten._assert_scalar.default", {{"self", holds}}, {});
}

// x[n:] and x[n:][n] of a matrix, with their storage offsets.
Module Tail(bool with_row) {
  Module m;
  const std::string x = m.Input("x", F32({3, 2}));
  const std::string n = m.CallForSize("aten.item.default", {{"self", m.Input("n", Meta(kI64, {}))}},
                                      "item", FromData("u0"));
  std::string part = m.Call("aten.slice.Tensor", {{"self", x}, {"start", n}}, "tail",
                            Meta(kF32, {FromData("u1"), 2}, {2, 1}, FromData("u2")));
  if (with_row) {
    part = m.Call("aten.select.int", {{"self", part}, {"dim", Int(0)}, {"index", n}}, "row",
                  Meta(kF32, {2}, {1}, FromData("u3")));
  }
  const std::string offset = m.CallForSize("aten.sym_storage_offset.default", {{"self", part}},
                                           "offset", FromData(with_row ? "u3" : "u2"));
  AssertNotNegative(m, offset);
  m.Return({part, offset});
  return m;
}

TEST(Pt2Numbers, ASliceMayStartAtAnyPositionFromData) {
  const Program program = LoadModule(Tail(false));
  const Tensor x = Floats({0, 1, 2, 3, 4, 5}, {3, 2});
  for (const auto& [n, first] : {std::pair(0, 0), {1, 1}, {-1, 2}, {3, 3}, {9, 3}, {-9, 0}}) {
    const std::vector<Tensor> results = program.Call({x, full({}, n)});
    EXPECT_TRUE(Near(results[0], slice(x, 0, first))) << n;
    EXPECT_TRUE(results[1].type().Is(Type::Number(2 * first))) << n;
  }
}

TEST(Pt2Numbers, TheOffsetsOfViewsAddUp) {
  const Program program = LoadModule(Tail(true));
  const Tensor x = Floats({0, 1, 2, 3, 4, 5}, {3, 2});
  for (const auto& [n, row] : {std::pair(0, 0), {1, 2}, {-2, 1}}) {
    const std::vector<Tensor> results = program.Call({x, full({}, n)});
    EXPECT_TRUE(Near(results[0], select(x, 0, row))) << n;
    EXPECT_TRUE(results[1].type().Is(Type::Number(2 * row))) << n;
  }
  EXPECT_FAILS(program.Call({x, full({}, 2)}), "guard");
}

TEST(Pt2Numbers, ADynamicSizeMayBeZeroUnlessAnOpNeedsAnElement) {
  Module m;
  m.Input("past", F32({Dynamic("s0", 3)}));
  const std::string next = m.Input("next", F32({Dynamic("s1", 2)}));
  m.range_constraints = R"("s0": {"min_val": 2}, "s1": {"min_val": 2})";
  const Size total("Add(Symbol('s0'), Symbol('s1'))", 5);
  m.Return(
      {m.Call("aten.cat.default", {{"tensors", Refs({"past", "next"})}}, "all", F32({total})),
       // Export takes this to have one element.
       m.Call("aten.slice.Tensor", {{"self", Ref("past")}, {"start", Int(-1)}}, "last", F32({1})),
       m.Call("aten.amax.default", {{"self", next}}, "top", F32({}))});
  const Program program = LoadModule(m);
  EXPECT_TRUE(
      Near(program.Call({Floats({}), Floats({7})}), {Floats({7}), Floats({}), Floats({7}, {})}));
  EXPECT_FAILS(program.Call({Floats({1}), Floats({})}), "[1, inf]");
  EXPECT_TRUE(program.guards().empty());
}

// A graph whose first input has the size n, which was 6 at the export.
struct Sized : Module {
  Sized() {
    range_constraints = R"("s0": {"min_val": 2})";
    n = CallForSize("aten.sym_size.int", {{"self", Input("sized", F32({size}))}, {"dim", Int(0)}},
                    "n", size);
    Node("_operator.truediv", {{"a", Int(1)}, {"b", n}}, {inverse});
  }

  // Calls `op` at the size 4.
  Tensor Run(std::string_view op, const Arguments& arguments, const std::string& result,
             std::vector<Tensor> inputs = {}) {
    Return({Call(absl::StrCat("aten.", op), arguments, "y", result)});
    inputs.insert(inputs.begin(), zeros({4}));
    return LoadModule(*this).Call(inputs).at(0);
  }

  Size size = Dynamic("s0", 6);
  std::string n, inverse = Literal("sym_float", R"({"as_name": "inverse"})");
};

TEST(Pt2Numbers, AScalarMayBeComputedFromASize) {
  const Tensor x = Floats({-5, -0.125, 0.5, 7}, {2, 2});
  const std::string matrix = F32({2, 2}), self = Ref("x");
  struct Case {
    std::string_view op, scalar;
    Module::Arguments others;
    std::function<Tensor(double)> expected;
  };
  const Case cases[] = {
      {"leaky_relu.default", "negative_slope", {}, [&](double s) { return leaky_relu(x, s); }},
      {"threshold.default",
       "threshold",
       {{"value", Int(9)}},
       [&](double s) { return threshold(x, s, 9); }},
      {"hardtanh.default", "max_val", {}, [&](double s) { return hardtanh(x, -1, s); }},
      {"hardshrink.default", "lambd", {}, [&](double s) { return hardshrink(x, s); }},
      {"softshrink.default", "lambd", {}, [&](double s) { return softshrink(x, s); }},
      {"elu.default", "input_scale", {}, [&](double s) { return elu(x, 1, 1, s); }},
      {"celu.default", "alpha", {}, [&](double s) { return celu(x, s); }},
      {"softplus.default", "beta", {}, [&](double s) { return softplus(x, s); }},
      {"clamp.default", "min", {}, [&](double s) { return clamp(x, s); }},
      {"add.Tensor", "alpha", {{"other", self}}, [&](double s) { return x * (1 + s); }},
      {"addmm.default",
       "alpha",
       {{"mat1", self}, {"mat2", self}},
       [&](double s) { return addmm(x, x, x, 1, s); }},
      {"constant_pad_nd.default",
       "value",
       {{"pad", Ints({1, -1})}},
       [&](double s) { return constant_pad_nd(x, {1, -1}, s); }},
      {"fill_diagonal_.default",
       "fill_value",
       {},
       [&](double s) { return where(eye(2) == 1, s, x); }},
      {"linalg_vector_norm.default", "ord", {}, [&](double s) { return linalg_vector_norm(x, s); }},
      {"histc.default",
       "max",
       {{"bins", Int(3)}, {"min", Int(-1)}},
       [&](double s) { return histc(x, 3, -1, s); }},
  };
  for (const Case& each : cases) {
    for (const bool is_float : {false, true}) {
      Sized m;
      Module::Arguments arguments = {{"self", m.Input("x", matrix)},
                                     {std::string(each.scalar), is_float ? m.inverse : m.n}};
      arguments.insert(arguments.end(), each.others.begin(), each.others.end());
      const Tensor expected = each.expected(is_float ? 0.25 : 4);
      std::vector<Size> sizes;
      for (const SymInt& size : expected.shape()) sizes.emplace_back(size.value());
      EXPECT_TRUE(Near(m.Run(each.op, arguments, F32(sizes), {x}), expected, 1e-5)) << each.op;
    }
  }
}

TEST(Pt2Numbers, AComputedFactorMayLieBeyondTheRangeOfItsTensor) {
  Sized m;
  const std::string large = Literal("sym_float", R"({"as_name": "large"})");
  m.Node("_operator.mul", {{"a", m.n}, {"b", Literal("float", "32768.0")}}, {large});
  const std::string half = Meta(kF16, {1});
  const auto f16 = [](float value) { return to(Floats({value}), DType::kFloat16); };
  EXPECT_TRUE(Near(
      m.Run("mul.Tensor", {{"self", m.Input("x", half)}, {"other", large}}, half, {f16(0.125)}),
      f16(16384)));
}

TEST(Pt2Numbers, TheBoundsOfARangeMayBeComputed) {
  const Sized m;
  const Tensor draws = Sized(m).Run(
      "randint.low", {{"low", Int(-1)}, {"high", m.n}, {"size", Ints({500})}}, Meta(kI64, {500}));
  EXPECT_TRUE(Near(std::get<0>(unique(draws)), isotrace::Ints({-1, 0, 1, 2, 3})));
  const Module::Arguments ends = {{"start", m.inverse}, {"end", m.n}, {"steps", Int(3)}};
  EXPECT_TRUE(Near(Sized(m).Run("linspace.default", ends, F32({3})), Floats({0.25, 2.125, 4})));
  EXPECT_TRUE(Near(Sized(m).Run("logspace.default", ends, F32({3})), logspace(0.25, 4, 3)));
  EXPECT_TRUE(
      Near(Sized(m).Run("arange.start_step",
                        {{"start", Int(0)}, {"end", m.n}, {"step", Literal("float", "1.5")}},
                        F32({FromData("u0")})),
           Floats({0, 1.5, 3})));
}

TEST(Pt2Numbers, AStepOrAnIgnoredClassMayBeComputed) {
  Sized m;
  const std::string x = m.Input("x", F32({9})), part = F32({FromData("u0")});
  const std::string every =
      m.Call("aten.slice.Tensor", {{"self", x}, {"step", m.n}}, "every", part);
  const Tensor values = arange(9, DType::kFloat32);
  EXPECT_TRUE(
      Near(Sized(m).Run("neg.default", {{"self", every}}, part, {values}), Floats({0, -4, -8})));
  m.Call("aten.neg_.default", {{"self", every}}, "negated", part);
  EXPECT_TRUE(Near(m.Run("clone.default", {{"self", x}}, F32({9}), {values}),
                   Floats({0, 1, 2, 3, -4, 5, 6, 7, -8})));

  Sized loss;
  EXPECT_TRUE(Near(loss.Run("nll_loss.default",
                            {{"self", loss.Input("x", F32({2, 2}))},
                             {"target", loss.Input("t", Meta(kI64, {2}))},
                             {"ignore_index", loss.n}},
                            F32({}), {Floats({1, 2, 3, 4}, {2, 2}), isotrace::Ints({4, 0})}),
                   Floats({-3}, {})));
}

TEST(Pt2Numbers, AConvolutionMayComputeItsGeometry) {
  const Tensor x = Sample({1, 12, 13}, 1), bias = Sample({12}, 2);
  for (const bool transposed : {false, true}) {
    for (const std::string name : {"stride", "padding", "dilation", "groups"}) {
      const auto value = [&](std::string_view which, int64_t usual) {
        return name == which ? 4 : usual;
      };
      Sized m;
      const Size width = name == "groups" ? Size("FloorDiv(Integer(12), Symbol('s0'))", 2) : 12;
      const Tensor weight = Sample({12, 12, 2}, 3);
      const std::string input = m.Input("x", F32({1, 12, 13})),
                        whole = m.Input("w", F32({12, 12, 2}));
      const std::string end =
          name != "groups"
              ? Int(12)
              : m.CallForSize("_operator.floordiv", {{"a", Int(12)}, {"b", m.n}}, "width", width);
      const std::string w =
          m.Call("aten.slice.Tensor", {{"self", whole}, {"dim", Int(1)}, {"end", end}}, "part",
                 F32({12, width, 2}));
      const int64_t groups = value("groups", 1);
      EXPECT_TRUE(Near(
          m.Run(transposed ? "conv_transpose1d.default" : "conv1d.default",
                {{"input", input}, {"weight", w}, {"bias", m.Input("b", F32({12}))}, {name, m.n}},
                F32({1, 12, FromData("u0")}), {x, weight, bias}),
          convolution(x, slice(weight, 1, 0, 12 / groups), bias, value("stride", 1),
                      value("padding", 0), value("dilation", 1), transposed, 0, groups),
          1e-5))
          << name << transposed;
    }
  }
}

}  // namespace
}  // namespace isotrace::exported
