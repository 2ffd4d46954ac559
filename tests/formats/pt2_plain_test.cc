// What plain exports keep: out= forms, _foreach_ ops, views of other dtypes, vmap and users' own
// ops.
#include <optional>
#include <string>

#include "gtest/gtest.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::exported {
namespace {

Program LoadPlain(const Module& module) { return Verified(LoadPt2(module.Save())); }

TEST(Pt2Plain, AnOutFormWritesEachResult) {
  Module m;
  const std::string x = m.Input("x", F32({2, 2})), places = m.Input("places", Meta(kI64, {2}));
  const std::string table = m.Call("aten.clone.default", {{"self", x}}, "table", F32({2, 2}));
  const std::string row = m.Call(
      "aten.select.int", {{"self", table}, {"dim", Int(0)}, {"index", Int(0)}}, "row", F32({2}));
  m.Node("aten.max.dim_max", {{"self", x}, {"dim", Int(1)}, {"max", row}, {"max_values", places}},
         {m.Declare("a", F32({2})), m.Declare("b", Meta(kI64, {2}))});
  m.Return({table});
  EXPECT_TRUE(Near(LoadPlain(m).Call({Floats({1, 2, 4, 3}, {2, 2}), isotrace::Ints({9, 9})}),
                   {Floats({2, 4, 4, 3}, {2, 2}), isotrace::Ints({1, 0})}));
}

TEST(Pt2Plain, EachCallOfAForeachOpSeesTheOneBefore) {
  Module m;
  m.Input("a", F32({1}));
  m.Input("b", F32({1}));
  m.Node("aten._foreach_add_.List", {{"self", Refs({"a", "b"})}, {"other", Refs({"b", "a"})}}, {});
  m.Return({});
  EXPECT_TRUE(Near(LoadPlain(m).Call({Floats({1}), Floats({2})}), {Floats({3}), Floats({5})}));
}

TEST(Pt2Plain, AWriteToTheBitsChangesTheValue) {
  Module m;
  const std::string x = m.Input("x", F32({2}));
  const std::string bits =
      m.Call("aten.view.dtype", {{"self", x}, {"dtype", Literal("scalar_type", "4")}}, "bits",
             Meta(kI32, {2}));
  m.Call("aten.bitwise_and_.Scalar", {{"self", bits}, {"other", Int(0x7fffffff)}}, "cleared",
         Meta(kI32, {2}));
  m.Return({});
  EXPECT_TRUE(Near(LoadPlain(m).Call({Floats({-1.5, 2})}), {Floats({1.5, 2})}));
}

TEST(Pt2Plain, ComplexValuesArePairsUnlessAskedFor) {
  Module m;
  const std::string z = m.Input("z", Meta(kC64, {1}));
  const std::string w = m.Weight("buffer", "b_w", Meta(kC64, {1}), "w", Floats({10, 20}));
  const std::string turned =
      m.Call("aten.mul.Tensor",
             {{"self", z}, {"other", Literal("complex", R"({"real": 0.0, "imag": 1.0})")}},
             "turned", Meta(kC64, {1}));
  m.Return({m.Call("aten.add.Tensor", {{"self", turned}, {"other", w}}, "sum", Meta(kC64, {1}))});
  const Tensor given = Floats({1, 2}, {1, 2}), expected = Floats({8, 21}, {1, 2});
  EXPECT_TRUE(Near(LoadPlain(m).Call({given})[0], expected));
  const Program native = Verified(LoadPt2With({.native_complex = true}, m.Save()));
  EXPECT_EQ(OpNames(native).find("bitcast"), std::string::npos);
  EXPECT_TRUE(Near(view_as_real(native.Call({view_as_complex(given)})[0]), expected));
}

Module SumsOfColumns(bool with_end) {
  Module m;
  const std::string x = m.Input("x", F32({2, 3})), none = Literal("none", "true");
  const std::string prefix = "torch._functorch.predispatch.";
  m.Node(prefix + "_vmap_increment_nesting",
         {{"batch_size", Int(3)}, {"randomness", Literal("string", R"("error")")}}, {none});
  const std::string column =
      m.Call(prefix + "_add_batch_dim", {{"self", x}, {"batch_dim", Int(1)}, {"level", Int(1)}},
             "column", F32({2}));
  const std::string total = m.Call("aten.sum.default", {{"self", column}}, "total", F32({}));
  m.Return(
      {m.Call(prefix + "_remove_batch_dim",
              {{"self", total}, {"level", Int(1)}, {"batch_size", Int(3)}, {"out_dim", Int(0)}},
              "totals", F32({3}))});
  if (with_end) m.Node(prefix + "_vmap_decrement_nesting", {}, {none});
  return m;
}

TEST(Pt2Plain, VmapMapsTheNodesOfItsLevel) {
  EXPECT_TRUE(Near(LoadPlain(SumsOfColumns(true)).Call({Floats({1, 2, 3, 4, 5, 6}, {2, 3})}),
                   {Floats({5, 7, 9})}));
  EXPECT_ERROR(LoadPt2(SumsOfColumns(false).Save()), "torch.vmap has no end");
}

Module CallOfMine(const Module::Arguments& more) {
  Module m;
  Module::Arguments arguments = {{"input", m.Input("x", F32({2}))}};
  arguments.insert(arguments.end(), more.begin(), more.end());
  m.Return({m.Call("mine.rms.default", arguments, "y", F32({}))});
  return m;
}

TEST(Pt2Plain, AnOpFromOutsideBindsToTheOneOfItsName) {
  const Module plain = CallOfMine({}), with_eps = CallOfMine({{"eps", Literal("float", "11.0")}});
  EXPECT_ERROR(LoadPt2(plain.Save()), "define a CompositeOp or a CustomOp named mine::rms");

  const CompositeOp rms(
      "mine::rms(Tensor self, float? eps)",
      [](Tensor x, std::optional<double> eps) { return sqrt(mean(x * x) + eps.value_or(0)); });
  const Tensor x = Floats({1, 7});
  const Program program = LoadPlain(plain);
  EXPECT_EQ(OpNames(program), "mine::rms");
  EXPECT_TRUE(Near(LoadPlain(with_eps).Call({x})[0], full({}, 6.0)));
  EXPECT_TRUE(Near(Grad([&](Tensor y) { return program.Call({y})[0]; })(x), x / 10));
  EXPECT_ERROR(LoadPt2(CallOfMine({{"scale", Int(2)}}).Save()),
               "no parameter for the argument `scale`");
}

TEST(Pt2Plain, AnOmittedDefaultNeedsAnOptionalParameter) {
  const CompositeOp rms("mine::rms(Tensor self, float eps)",
                        [](Tensor x, double eps) { return mean(x) + eps; });
  EXPECT_ERROR(LoadPt2(CallOfMine({}).Save()), "has no `eps`", "mark those with `?`");
}

}  // namespace
}  // namespace isotrace::exported
