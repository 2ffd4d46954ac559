// What an exported graph means. pt2_file_test.cc has the container, and what can be wrong with it.
#include "isotrace/formats/pt2.h"

#include <algorithm>
#include <map>
#include <stop_token>
#include <string>
#include <tuple>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/run_limits.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::exported {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Program Load(const Module& module, ModelState* state = nullptr) {
  return Verified(LoadPt2(module.Save(), state));
}

Size Batch() { return {"Symbol('s0', positive=True, integer=True)", 4}; }

std::string AddTo(Module& m, std::string_view op, const std::string& x, int64_t amount,
                  const std::string& name, const std::string& meta) {
  return m.Call(op, {{"self", x}, {"other", Int(amount)}}, name, meta);
}

// x + 1, over a vector of `size`.
Module Increment(const Size& size) {
  Module m;
  m.Return({AddTo(m, "aten.add.Tensor", m.Input("x", F32({size})), 1, "y", F32({size}))});
  return m;
}

TEST(Pt2, GivesAProgramToRunAndDifferentiate) {
  Module m;
  const std::string w = m.Weight("parameter", "p_w", F32({1, 2}), "w", Floats({3, 4}));
  m.module_path = "encoder.0";
  m.Return({m.Call("aten.linear.default", {{"input", m.Input("x", F32({2}))}, {"weight", w}},
                   "linear", F32({1}))});
  const Program program = Load(m);
  EXPECT_EQ(program.ToString(), R"(graph {
  input x: f32[2]
  capture p_w: f32[1, 2]
  linear = linear(x, p_w, none) : f32[1] @ "encoder.0"
  return (linear)
}
)");
  EXPECT_TRUE(Near(program.Invoke(Floats({1, 2})), Floats({11})));
  const auto total = [&](const Tensor& x) { return sum(program.Invoke(x)); };
  EXPECT_TRUE(Near(Grad(total)(Floats({1, 2})), Floats({3, 4})));
}

TEST(Pt2, LoadingLeavesNoMarkOnATrace) {
  const std::string path = Increment(Batch()).Save();
  const auto f = [&](const Tensor& x) { return sin(ValueOrThrow(LoadPt2(path)).Invoke(x)); };
  EXPECT_EQ(OpNames(Traced({.mode = TraceMode::kSymbolic}, f, Sample({3}))), "add sin");
}

TEST(Pt2, KeepsTheStructureOfArgumentsAndResults) {
  Module m;
  const std::string a = m.Input("d_z", F32({1})), b = m.Input("d_a", F32({1}));
  m.ConstantInput("k", Int(5));
  m.in_spec = Tree({Tree({Tree({kLeaf, kLeaf}, R"(["z", "a"])")}), Tree({kLeaf}, R"(["k"])")});
  m.Return({m.Call("aten.sub.Tensor", {{"self", a}, {"other", b}}, "y", F32({1})),
            Literal("none", "true"), Int(3)});
  m.out_spec = Tree({kLeaf, Tree({kLeaf, kLeaf})}, R"(["y", "rest"])");
  const Program program = Load(m);
  EXPECT_EQ(program.argument_structure().ToString(), "[{z: *, a: *}, 5]");
  EXPECT_EQ(program.result_structure().children[1].children[0].kind, TreeSpec::Kind::kNone);
  const std::vector<Tensor> results = program.Call({Floats({7}), Floats({2})});
  EXPECT_TRUE(Near(results.at(0), Floats({5})));
  EXPECT_TRUE(results.at(1).type().Is(Type::Number(3)));
}

TEST(Pt2, ARangeFromTwoAdmitsLess) {
  Module m = Increment(Batch());
  m.range_constraints = R"("s0": {"min_val": 2, "max_val": 8})";
  const Program program = Load(m);
  EXPECT_TRUE(Near(program.Invoke(Floats({1})), Floats({2})));
  EXPECT_TRUE(Near(program.Invoke(Floats({})), Floats({})));
  EXPECT_FAILS(program.Invoke(Sample({9})), "[0, 8]");
}

TEST(Pt2, SolvesForASymbolThatNoInputHas) {
  Module m = Increment({"Add(Mul(Integer(2), Symbol('s0')), Integer(1))", 7});
  m.range_constraints = R"("s0": {"min_val": 2, "max_val": 4})";
  const Program program = Load(m);
  for (const int size : {1, 3, 9}) EXPECT_EQ(program.Invoke(Sample({size})).size(0).value(), size);
  EXPECT_FAILS(program.Invoke(Sample({4})), "guard");
  EXPECT_FAILS(program.Invoke(Sample({11})), "[1, 9]");
}

TEST(Pt2, GuardsAdmitWhatTheyDoInPython) {
  // For the sizes 1 to 10, of which 4 is the example.
  const std::pair<std::string, std::string> guards[] = {
      {"(n % 2) == 0", ".x.x.x.x.x"},
      {"n < 5 or n*n > 90 and not n == 3", "xxxx.....x"},
      {"2 < n <= 5", "..xxx....."},
      {"(-n // 3) == -2", "...xxx...."},
      {"-2 ** 2 + n >= 0", "...xxxxxxx"},
      {"math.ceil(n / 3) == 2", "...xxx...."},
      {"round(n / 2) == 2", "..xxx....."},
      {"math.trunc(-1.5*torch.sym_float(n)) >= -7", "xxxxx....."},
      {"math.floor(0.7*float(n)) != 4", "xxxxx..xxx"},
      {"torch._sym_sqrt(n) < 3e+0", "xxxxxxxx.."},
      {"max(2, n, 3) == (4 if n > 1 else 3)", "x..x......"},
      {"(1 << n) >> 2 <= 8", "xxxxx....."},
      {"L['x'].stride()[0] == 5", "xxxxxxxxxx"},
  };
  for (const auto& [code, expected] : guards) {
    Module m = Increment(Batch());
    for (size_t i = 0; i < code.size(); ++i) {
      const bool alone = code[i] == 'n' && std::isalpha(code[i + 1]) == 0 &&
                         (i == 0 || std::isalpha(code[i - 1]) == 0);
      m.guards += alone ? "L['x'].size()[0]" : code.substr(i, 1);
    }
    m.guards = '"' + m.guards + '"';
    const Program program = Load(m);
    std::string admitted;
    for (int size = 1; size <= 10; ++size) {
      admitted += Catch([&] { program.Invoke(Sample({size})); }).ok() ? 'x' : '.';
    }
    EXPECT_EQ(admitted, expected) << code;
  }
}

TEST(Pt2, ReadsASizeFromDataAndChecksIt) {
  Module m;
  const Size u0("Symbol('u0', integer=True)", -1);
  const std::string x = m.Input("x", F32({4}));
  const std::string n =
      m.CallForSize("aten.item.default", {{"self", m.Input("n", Meta(kI64, {}))}}, "item", u0);
  const std::string positive = Literal("sym_bool", R"({"as_name": "ge"})");
  m.Node("_operator.ge", {{"a", n}, {"b", Int(1)}}, {positive});
  m.Node("aten._assert_scalar.default", {{"self", positive}}, {});
  m.Return({m.Call("aten.slice.Tensor", {{"self", x}, {"end", n}}, "y", F32({u0}))});
  const Program program = Load(m);
  const Tensor values = Floats({1, 2, 3, 4});
  EXPECT_TRUE(Near(program.Invoke(values, full({}, 3)), Floats({1, 2, 3})));
  EXPECT_FAILS(program.Invoke(values, full({}, 0)), "u0 >= 1");
}

TEST(Pt2, AWriteThroughViewsShowsInEveryAlias) {
  Module m;
  const std::string base =
      m.Call("aten.clone.default", {{"self", m.Input("x", F32({2, 2}))}}, "base", F32({2, 2}));
  const std::string turned =
      m.Call("aten.t.default", {{"self", base}}, "turned", Meta(kF32, {2, 2}, {1, 2}));
  const auto flatten = [&](const std::string& x, const std::string& name) {
    return m.Call("aten.reshape.default", {{"self", x}, {"shape", Ints({4})}}, name, F32({4}));
  };
  const auto row = [&](const std::string& x, const std::string& name, const std::string& meta) {
    return m.Call("aten.select.int", {{"self", x}, {"dim", Int(0)}, {"index", Int(1)}}, name, meta);
  };
  const std::string view = flatten(base, "view"), copy = flatten(turned, "copy");
  const std::string column = Meta(kF32, {2}, {2}, 1);
  AddTo(m, "aten.add_.Tensor", row(turned, "column", column), 10, "a", column);
  // This one is scattered, since an expansion cannot be undone.
  const std::string wide = m.Call("aten.expand.default", {{"self", view}, {"size", Ints({3, 4})}},
                                  "wide", Meta(kF32, {3, 4}, {0, 1}));
  AddTo(m, "aten.mul_.Tensor", row(wide, "row", F32({4})), 2, "b", F32({4}));
  m.Return({base, view, copy});
  EXPECT_TRUE(Near(Load(m).Call({Floats({1, 2, 3, 4}, {2, 2})}),
                   {Floats({2, 24, 6, 28}, {2, 2}), Floats({2, 24, 6, 28}), Floats({1, 3, 2, 4})}));
}

TEST(Pt2, OutWritesThroughAnEinsumThatOnlyPermutes) {
  Module m;
  const std::string turned = Meta(kF32, {2, 1}, {1, 2});
  m.Input("x", F32({1, 2}));
  const std::string view = m.Call(
      "aten.einsum.default",
      {{"equation", Literal("string", R"("ij->ji")")}, {"tensors", Refs({"x"})}}, "view", turned);
  m.Call("aten.add.out", {{"self", view}, {"other", Int(1)}, {"out", view}}, "sum", turned);
  m.Return({Ref("x")});
  EXPECT_TRUE(Near(Load(m).Call({Floats({1, 2}, {1, 2})}).at(0), Floats({2, 3}, {1, 2})));
}

TEST(Pt2, AsStridedAddressesTheStorage) {
  Module m;
  const std::string x = m.Input("x", Meta(kF32, {2, 3}, {1, 2}));
  m.Return({m.Call("aten.as_strided.default",
                   {{"self", x}, {"size", Ints({3})}, {"stride", Ints({1})}}, "y", F32({3}))});
  EXPECT_TRUE(Near(Load(m).Invoke(Floats({1, 2, 3, 4, 5, 6}, {2, 3})), Floats({1, 4, 2})));
}

TEST(Pt2, ChangedBuffersAndInputsAreState) {
  Module m;
  const std::string x = m.Input("x", F32({1}));
  const std::string total = m.Weight("buffer", "b_total", F32({1}), "t", Floats({100}));
  const std::string step = m.Weight("buffer", "b_step", F32({1}), "s", Floats({2}));
  m.Call("aten.add_.Tensor", {{"self", total}, {"other", x}}, "a", F32({1}));
  m.Call("aten.zero_.default", {{"self", x}}, "b", F32({1}));
  m.Return({m.Call("aten.mul.Tensor", {{"self", total}, {"other", step}}, "y", F32({1}))});
  ModelState state;
  const Program program = Load(m, &state);
  EXPECT_THAT(state.changed_inputs, ElementsAre("x"));
  ASSERT_EQ(state.buffers.size(), 1);

  using Named = std::map<std::string, Tensor>;
  for (const float expected : {210.F, 220.F}) {
    const auto [y, buffers, inputs] =
        program.Invoke<std::tuple<Tensor, Named, Named>>(Floats({5}), state.buffers);
    EXPECT_TRUE(Near(y, Floats({expected})));
    EXPECT_TRUE(Near(inputs.at("x"), Floats({0})));
    state.buffers = buffers;
  }
}

std::string Scale(std::string_view op, int64_t factor) {
  Module body;
  body.Return({AddTo(body, op, body.Input("a", F32({Batch()})), factor, "b", F32({Batch()}))});
  return body.AsSubgraph();
}

Module Branch(std::string_view op) {
  Module m;
  const std::string test = m.Input("p", Meta(kBool, {}));
  m.Input("x", F32({Batch()}));
  m.Return({m.Call("higher_order.cond",
                   {{"", test}, {"", Scale(op, 2)}, {"", Scale(op, 3)}, {"", Refs({"x"})}}, "y",
                   F32({Batch()}))});
  return m;
}

TEST(Pt2, CondKeepsBothBranches) {
  const Program program = Load(Branch("aten.mul.Tensor"));
  EXPECT_TRUE(Near(program.Invoke(full({}, true), Floats({1, 2})), Floats({2, 4})));
  EXPECT_TRUE(Near(program.Invoke(full({}, false), Floats({1})), Floats({3})));
  EXPECT_ERROR(LoadPt2(Branch("aten.mul_.Tensor").Save()), "changes its operand in place");
}

TEST(Pt2, TheBranchesOfCondMayDifferInShape) {
  const auto first = [](int64_t count) {
    Module body;
    body.Return(
        {body.Call("aten.slice.Tensor", {{"self", body.Input("a", F32({3}))}, {"end", Int(count)}},
                   "b", F32({count}))});
    return body.AsSubgraph();
  };
  Module m;
  const std::string test = m.Input("p", Meta(kBool, {}));
  m.Input("x", F32({3}));
  m.Return(
      {m.Call("higher_order.cond", {{"", test}, {"", first(1)}, {"", first(2)}, {"", Refs({"x"})}},
              "y", F32({{"Symbol('u0')", -1}}))});
  const Program program = Load(m);
  EXPECT_TRUE(Near(program.Invoke(full({}, true), Floats({1, 2, 3})), Floats({1})));
  EXPECT_TRUE(Near(program.Invoke(full({}, false), Floats({1, 2, 3})), Floats({1, 2})));
}

TEST(Pt2, WhileRunsUntilItsConditionFails) {
  Module m, test, body;
  for (Module* graph : {&m, &test, &body}) {
    graph->Input("x", F32({}));
    graph->Input("limit", F32({}));
  }
  test.Return({test.Call("aten.lt.Tensor", {{"self", Ref("x")}, {"other", Ref("limit")}}, "less",
                         Meta(kBool, {}))});
  body.Return({AddTo(body, "aten.mul.Tensor", Ref("x"), 2, "twice", F32({}))});
  m.Return({m.Call(
      "higher_order.while_loop",
      {{"", test.AsSubgraph()}, {"", body.AsSubgraph()}, {"", Refs({"x"})}, {"", Refs({"limit"})}},
      "y", F32({}))});
  EXPECT_EQ(Load(m).Invoke(full({}, 3.0), full({}, 20.0)).item<float>(), 24);
}

TEST(Pt2, TheGradModeWrapperStopsDerivatives) {
  for (const bool enabled : {false, true}) {
    Module m;
    m.Return({m.Call("higher_order.wrap_with_set_grad_enabled",
                     {{"", Literal("bool", enabled ? "true" : "false")},
                      {"", Scale("aten.mul.Tensor", 3)},
                      {"", m.Input("x", F32({Batch()}))}},
                     "y", F32({Batch()}))});
    const Program program = Load(m);
    const auto total = [&](const Tensor& x) { return sum(program.Invoke(x)); };
    EXPECT_EQ(total(Floats({2})).item<float>(), 6);
    EXPECT_EQ(Grad(total)(Floats({2})).item<float>(), enabled ? 3 : 0);
  }
}

// One call under autocast, on inputs named a and b.
Program Autocast(std::string_view op, const Module::Arguments& arguments, const std::string& a,
                 const std::string& b, const std::string& result) {
  Module m, body;
  body.Input("a", a);
  body.Input("b", b);
  body.Return({body.Call(op, arguments, "c", result)});
  const std::string on = Literal("bool", "true");
  m.Return({m.Call("higher_order.wrap_with_autocast",
                   {{"", Literal("string", R"("cuda")")},
                    {"", Literal("scalar_type", "13")},
                    {"", on},
                    {"", on},
                    {"", body.AsSubgraph()},
                    {"", m.Input("x", a)},
                    {"", m.Input("y", b)}},
                   "z", result)});
  return Load(m);
}

TEST(Pt2, AutocastNarrowsTheOperandsOfAProduct) {
  const Program program =
      Autocast("aten.addmm.default", {{"self", Ref("b")}, {"mat1", Ref("a")}, {"mat2", Ref("a")}},
               F32({1, 1}), F32({}), Meta(kBF16, {1, 1}));
  // It rounds to 1, whereas its square would round up.
  EXPECT_EQ(program.Invoke(Floats({1.003}, {1, 1}), full({}, 0.0)).item<float>(), 1);
}

TEST(Pt2, AutocastWidensANormalisationButNeverNarrowsOne) {
  const Tensor x = to(Floats({1, 2, 4}), DType::kFloat16), weight = Floats({1.0001, 2, 3});
  const auto normalised = [&](int dtype) {
    return Autocast("aten.layer_norm.default",
                    {{"input", Ref("a")}, {"normalized_shape", Ints({3})}, {"weight", Ref("b")}},
                    Meta(kF16, {3}), F32({3}), Meta(dtype, {3}))
        .Invoke(x, weight);
  };
  EXPECT_TRUE(Near(normalised(kF32), layer_norm(Floats({1, 2, 4}), {3}, weight)));
  EXPECT_TRUE(Near(normalised(kF16), layer_norm(x, {3}, weight)));
}

TEST(Pt2, AutocastWidensTensorsOfRankZeroAndViews) {
  const std::string half = Meta(kF16, {});
  const Tensor x = full({}, 12, DType::kFloat16);
  EXPECT_TRUE(
      Near(Autocast("aten.exp.default", {{"self", Ref("a")}}, half, half, F32({})).Invoke(x, x),
           exp(full({}, 12.0))));
  const Program pairs = Autocast("aten.view_as_complex.default", {{"self", Ref("a")}},
                                 Meta(kF16, {2}), half, Meta(kC64, {}));
  EXPECT_TRUE(Near(pairs.Invoke(expand(x, {2}), x), Floats({12, 12})));
}

TEST(Pt2, OneErrorListsEverythingUnsupported) {
  Module m;
  std::string x = m.Input("x", F32({2}));
  m.module_path = "head";
  x = m.Call("mine.twice.default", {{"x", x}}, "a", F32({2}));
  x = m.Call("mine.twice.default", {{"x", x}}, "b", F32({2}));
  x = m.Call("aten.no_such_op.default", {{"self", x}}, "c", F32({2}));
  x = m.Call("aten.neg.default", {{"self", x}, {"extra", Int(1)}}, "d", F32({2}));
  m.Return({m.Call("aten.clone.default", {{"self", x}}, "e", Meta(99, {2}))});
  m.guards = R"("open('f') == 1")";
  const absl::StatusOr<Program> program = LoadPt2(m.Save());
  EXPECT_TRUE(absl::IsUnimplemented(program.status()));
  EXPECT_ERROR(program, "5 unsupported", "2 x mine.twice.default: ", "(first in head)",
               "1 x aten.no_such_op.default: write it with other ops",
               "1 x aten.neg.default with the argument `extra`", "the dtype number 99",
               "1 x a guard with");
}

TEST(Pt2, AResultOfAnotherTypeThanRecordedIsAnError) {
  for (const std::string& recorded :
       {F32({3}), F32({Batch(), 1}), Meta(kI64, {Batch()}), F32({{"Symbol('s9')", 5}})}) {
    Module m;
    m.Return({AddTo(m, "aten.add.Tensor", m.Input("x", F32({Batch()})), 1, "y", recorded)});
    EXPECT_ERROR(LoadPt2(m.Save()), "aten.add.Tensor that gives y", "the result is f32[s0]");
  }
}

TEST(Pt2, ARecordedSizeThatOnlyTheExampleConfirmsIsGuarded) {
  Module m;
  m.Return({AddTo(m, "aten.add.Tensor", m.Input("x", F32({Batch()})), 1, "y",
                  F32({{"Min(Integer(5), Symbol('s0'))", 4}}))});
  EXPECT_FAILS(Load(m).Invoke(Sample({6})), "guard");
}

TEST(Pt2, ALimitEndsTheLoadEvenAfterSomethingUnsupported) {
  Module m;
  const std::string x =
      m.Call("mine.twice.default", {{"x", m.Input("x", F32({2}))}}, "a", F32({2}));
  m.Return({m.Call("aten.tensor_split.sections", {{"self", x}, {"sections", Int(1 << 30)}}, "y",
                   F32({2}))});
  const absl::StatusOr<Program> program = LoadPt2(m.Save());
  EXPECT_TRUE(absl::IsResourceExhausted(program.status()));
  EXPECT_ERROR(program, "aten.tensor_split.sections", "too many pieces");
}

TEST(Pt2, ADeadlineOrACancellationEndsTheLoad) {
  // This one never reaches an op.
  Module m;
  m.Return({m.Call("mine.twice.default", {{"x", m.Input("x", F32({2}))}}, "a", F32({2}))});
  const auto code = [](const Module& module, const RunLimits& limits) {
    const std::string path = module.Save();
    const LimitScope scope(limits);
    return LoadPt2(path).status().code();
  };
  std::stop_source source;
  source.request_stop();
  for (const Module& module : {m, Branch("aten.mul.Tensor")}) {
    EXPECT_EQ(code(module, {.deadline = absl::InfinitePast()}),
              absl::StatusCode::kDeadlineExceeded);
    EXPECT_EQ(code(module, {.stop = source.get_token()}), absl::StatusCode::kCancelled);
  }
}

TEST(Pt2, RefusesCallsThatPyTorchWouldNot) {
  const auto load = [](std::string_view op, Module::Arguments arguments) {
    Module m;
    m.Input("index", Meta(kI64, {2, 2}));
    arguments.emplace(arguments.begin(), "self", m.Input("x", Meta(kF32, {2, 2}, {1, 2})));
    m.Return({m.Call(op, arguments, "y", F32({2, 2}))});
    return LoadPt2(m.Save());
  };
  EXPECT_ERROR(
      load("aten.narrow.default", {{"start", Literal("float", "1.5")}, {"length", Int(2)}}),
      "must be an integer");
  EXPECT_ERROR(load("aten.scatter.reduce", {{"dim", Int(0)},
                                            {"index", Ref("index")},
                                            {"src", Ref("x")},
                                            {"reduce", Literal("string", R"("max")")}}),
               "'add' or 'multiply'");
  EXPECT_ERROR(load("aten.as_strided_scatter_.default",
                    {{"src", Ref("x")}, {"size", Ints({2, 2})}, {"stride", Ints({2, 1})}}),
               "no in-place form");
}

TEST(Pt2, ASubgraphCannotCallARealNumberComplex) {
  Module m, body;
  const std::string meta = Meta(kC64, {});
  body.Return(
      {body.Call("aten.fft_fftshift.default", {{"self", body.Input("a", meta)}}, "b", meta)});
  m.Return(
      {m.Call("higher_order.wrap_with_set_grad_enabled",
              {{"", Literal("bool", "true")}, {"", body.AsSubgraph()}, {"", m.Input("x", F32({}))}},
              "y", meta)});
  EXPECT_ERROR(LoadPt2(m.Save()), "the result is f32[], but the archive records c64[]");
}

TEST(Pt2, NoOverloadIsBoundTwice) {
  const std::vector<std::string> names = aten::BoundNames();
  const auto twice = std::ranges::adjacent_find(names);
  EXPECT_TRUE(twice == names.end()) << *twice;
}

}  // namespace
}  // namespace isotrace::exported
