// The reader itself. tests/conformance/onnx checks each operator against the standard.
#include "isotrace/formats/onnx.h"

#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/formats/onnx_model.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::onnx_model {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

absl::StatusOr<Program> Read(const std::string& file, OnnxNames* names = nullptr) {
  static int count = 0;
  return LoadOnnx(exported::WriteFile(std::to_string(count++) + ".onnx", file), names);
}
Program Loaded(const std::string& graph, int64_t opset = 17) {
  return Verified(Read(Model(graph, opset)));
}
std::string Refusal(const std::string& file) { return Read(file).status().ToString(); }

std::string Integers(std::string_view name, const std::vector<int64_t>& values) {
  return Weight(name, Tensor::FromVector(values));
}
std::string Integer(std::string_view name, int64_t value) { return Weight(name, full({}, value)); }
std::string Real(std::string_view name, double value) { return Weight(name, full({}, value)); }

std::string Dense() {
  return Input("in/put:0", kFloat, {"batch size", "3"}) + Weight("dense.weight", Sample({3, 2})) +
         Step("MatMul", {"in/put:0", "dense.weight"}, {"h"}) + Step("Tanh", {"h"}, {"out.0"}) +
         Output("out.0");
}

TEST(Onnx, IsAProgramToTraceBatchDifferentiateAndSave) {
  OnnxNames names;
  const Program program = Verified(Read(Model(Dense()), &names));
  EXPECT_THAT(names.inputs, ElementsAre("in/put:0"));
  EXPECT_THAT(names.outputs, ElementsAre("out.0"));
  const Tensor x = Sample({5, 3}, 1), w = Sample({3, 2});
  const auto call = [&](const Tensor& v) { return program.Invoke(v); };
  EXPECT_EQ(OpNames(Traced({}, call, x)), "matmul tanh");
  EXPECT_TRUE(Near(Vmap(call)(stack({x, -x})), tanh(matmul(stack({x, -x}), w))));
  const auto loss = [&](const Program::Weights& weights) {
    return sum(ValueOrThrow(program.WithWeights(weights)).Invoke(x));
  };
  EXPECT_TRUE(Near(Grad(loss)(program.parameters()).at("dense.weight"),
                   Grad([&](const Tensor& v) { return sum(tanh(matmul(x, v))); })(w)));
  ThrowIfError(Save(exported::TempPath("saved"), program));
  EXPECT_TRUE(Near(Verified(Load(exported::TempPath("saved"))).Invoke(x), call(x)));
}

TEST(Onnx, LoadingLeavesNoMarkOnATrace) {
  const auto f = [](const Tensor& x, bool loads) {
    if (loads) Loaded(Dense());
    return sin(x);
  };
  for (const TraceMode mode : kTraceModes)
    EXPECT_EQ(Traced({mode}, f, Sample({2}), true).ToString(),
              Traced({mode}, f, Sample({2}), false).ToString());
}

TEST(Onnx, ShapeArithmeticBecomesSizes) {
  const Program program = Loaded(
      Input("x", kFloat, {"b", "n", "4"}) + Integer("one", 1) + Integers("zero", {0}) +
      Integers("rest", {-1}) + Real("half", 0.5) + Step("Shape", {"x"}, {"shape"}) +
      Step("Gather", {"shape", "one"}, {"n"}) + Step("Cast", {"n"}, {"real"}, Int("to", kFloat)) +
      Step("Mul", {"real", "half"}, {"halved"}) + Step("Ceil", {"halved"}, {"up"}) +
      Step("Cast", {"up"}, {"m"}, Int("to", kInt64)) + Step("Unsqueeze", {"m", "zero"}, {"ms"}) +
      Integers("axis", {1}) + Step("Slice", {"x", "zero", "ms", "axis"}, {"part"}) +
      Step("Concat", {"zero", "rest"}, {"flat"}, Int("axis", 0)) +
      Step("Reshape", {"part", "flat"}, {"y"}) + Output("y"));
  EXPECT_THAT(OpNames(program), AllOf(Not(HasSubstr("item")), Not(HasSubstr("full"))));
  const Executable executable = ValueOrThrow(Compile(program));
  for (const int64_t n : {1, 4, 7}) {
    const Tensor x = Sample({2, n, 4});
    EXPECT_TRUE(Near(ValueOrThrow(executable.Invoke(x)), flatten(slice(x, 1, 0, (n + 1) / 2), 1)));
  }
}

TEST(Onnx, AnEmptyCacheIsAnInput) {
  const Program program =
      Loaded(Input("past", kFloat, {"p", "2"}) + Input("x", kFloat, {"n", "2"}) +
             Step("Concat", {"past", "x"}, {"y"}, Int("axis", 0)) + Output("y"));
  EXPECT_TRUE(Near(program.Invoke(zeros({0, 2}), Sample({1, 2})), Sample({1, 2})));
}

TEST(Onnx, AxesMayBeInputs) {
  const Program program =
      Loaded(Input("x", kFloat, {"2", "3", "4"}) + Input("axes", kInt64, {"2"}) +
             Step("ReduceSum", {"x", "axes"}, {"y"}, Int("keepdims", 0)) + Output("y"));
  const Tensor x = Sample({2, 3, 4});
  EXPECT_TRUE(Near(program.Invoke(x, isotrace::Ints({-1, 0})), sum(x, {0, 2})));
  EXPECT_TRUE(Near(program.Invoke(x, isotrace::Ints({1, 2})), sum(x, {1, 2})));
  EXPECT_THROW(program.Invoke(x, isotrace::Ints({1, 3})), Error);
}

TEST(Onnx, EachVersionHasItsOwnMeaning) {
  const std::string graph =
      Input("x", kFloat, {"2", "3", "4"}) + Step("Softmax", {"x"}, {"y"}) + Output("y");
  const Tensor x = Sample({2, 3, 4});
  EXPECT_TRUE(Near(Loaded(graph, 13).Invoke(x), softmax(x, 2)));
  EXPECT_TRUE(Near(Loaded(graph, 12).Invoke(x), reshape(softmax(flatten(x, 1), 1), x.shape())));
}

TEST(Onnx, NodesNeedNoOrder) {
  const Program program = Loaded(Input("x", kFloat) + Step("Neg", {"h"}, {"y"}) +
                                 Step("Exp", {"x"}, {"h"}) + Output("y"));
  EXPECT_EQ(OpNames(program), "exp neg");
  EXPECT_THAT(Refusal(Model(Step("Neg", {"h"}, {"y"}) + Step("Exp", {"y"}, {"h"}) + Output("y"))),
              HasSubstr("nothing defines"));
}

TEST(Onnx, ControlFlowBecomesOurs) {
  const std::string body =
      Input("i") + Input("go") + Input("v") + Step("Add", {"v", "x"}, {"next"}) +
      Step("Less", {"next", "limit"}, {"more"}) + Output("more") + Output("next") + Output("v");
  const Program program =
      Loaded(Input("x", kFloat) + Input("c", kBool) + Real("limit", 10) +
             Step("Loop", {"", "c", "x"}, {"last", "each"}, Subgraph("body", body)) +
             Step("If", {"c"}, {"y"},
                  Subgraph("then_branch", Step("Neg", {"last"}, {"a"}) + Output("a")) +
                      Subgraph("else_branch", Output("limit"))) +
             Output("y") + Output("each"));
  EXPECT_THAT(OpNames(program),
              AllOf(HasSubstr("while_loop"), HasSubstr("scan"), HasSubstr("cond")));
  EXPECT_TRUE(
      Near(program.Call({full({}, 3.0), full({}, true)}), {full({}, -12.0), Floats({3, 6, 9})}));
  EXPECT_TRUE(Near(program.Call({full({}, 3.0), full({}, false)}), {full({}, 10.0), Floats({})}));
}

TEST(Onnx, BranchesMayDifferInSize) {
  const std::string twice = Step("Concat", {"x", "x"}, {"a"}, Int("axis", 0)) + Output("a");
  const Program program =
      Loaded(Input("x", kFloat, {"n"}) + Input("c", kBool) +
             Step("If", {"c"}, {"y"},
                  Subgraph("then_branch", twice) + Subgraph("else_branch", Output("x"))) +
             Output("y"));
  EXPECT_TRUE(Near(program.Invoke(Floats({1, 2}), full({}, true)), Floats({1, 2, 1, 2})));
  EXPECT_TRUE(Near(program.Invoke(Floats({1, 2}), full({}, false)), Floats({1, 2})));
}

TEST(Onnx, ALoopThatBuildsASequenceIsWrittenOut) {
  const std::string body =
      Input("i") + Input("go") + Input("list") + Step("Gather", {"x", "i"}, {"row"}) +
      Step("SequenceInsert", {"list", "row", "zero"}, {"longer"}) + Output("go") + Output("longer");
  const Program program =
      Loaded(Input("x", kFloat, {"3", "2"}) + Integer("count", 3) + Integer("zero", 0) +
             Step("SequenceEmpty", {}, {"empty"}) +
             Step("Loop", {"count", "", "empty"}, {"all"}, Subgraph("body", body)) +
             Step("ConcatFromSequence", {"all"}, {"y"}, Int("axis", 0) + Int("new_axis", 1)) +
             Output("y"));
  EXPECT_TRUE(Near(program.Invoke(Sample({3, 2})), flip(Sample({3, 2}), 0)));
}

TEST(Onnx, ASequenceThatALoopAppendsToMayHaveAnyLength) {
  const std::string body =
      Input("i") + Input("go") + Input("list") + Step("Reshape", {"i", "one"}, {"start"}) +
      Step("Add", {"start", "one"}, {"end"}) + Step("Slice", {"x", "start", "end"}, {"row"}) +
      Step("SequenceInsert", {"list", "row"}, {"longer"}) + Output("go") + Output("longer");
  const std::string loop = Input("x", kFloat, {"n", "2"}) + Input("count", kInt64) +
                           Integers("one", {1}) + Step("SequenceEmpty", {}, {"empty"}) +
                           Step("Loop", {"count", "", "empty"}, {"all"}, Subgraph("body", body));
  const Program program =
      Loaded(loop + Step("ConcatFromSequence", {"all"}, {"y"}, Int("axis", 1)) + Output("y"));
  EXPECT_TRUE(Near(program.Invoke(Sample({5, 2}), full({}, 3)),
                   reshape(narrow(Sample({5, 2}), 0, 0, 3), {1, 6})));
  EXPECT_THAT(Refusal(Model(loop + Step("SequenceLength", {"all"}, {"y"}) + Output("y"))),
              HasSubstr("whose length depends on the inputs"));
}

// From a to b. `node` is a field of a graph, which a function has under another number.
std::string Function(std::string node) {
  node[0] = Field(7, "")[0];
  return Field(25, Field(1, "F") + Field(10, "mine") + Field(4, "a") + Field(5, "b") + node +
                       Field(9, Field(2, 17)));
}

TEST(Onnx, FunctionsAreInlined) {
  const std::string graph = Input("x", kFloat, {"2"}) +
                            Step("mine:F", {"x"}, {"y"}, Float("slope", 0.5)) +
                            Step("mine:F", {"x"}, {"z"}) + Output("y") + Output("z");
  const Program program = Verified(Read(
      Model(graph) +
      Function(Step("LeakyRelu", {"a"}, {"b"}, Field(5, Field(1, "alpha") + Field(21, "slope"))))));
  EXPECT_TRUE(Near(program.Call({Floats({-2, 1})}), {Floats({-1, 1}), Floats({-0.02f, 1})}));
  EXPECT_THAT(Refusal(Model(graph) + Function(Step("mine:F", {"a"}, {"b"}))),
              HasSubstr("RESOURCE_EXHAUSTED"));
}

TEST(Onnx, OneErrorListsAllThatIsMissing) {
  EXPECT_THAT(Refusal(Model(Input("text", kString, {"1"}) + Input("x", kFloat, {"1"}) +
                            Step("ai.onnx.ml:Scaler", {"x"}, {"a"}) +
                            Step("Mystery", {"a"}, {"b"}) + Step("Mystery", {"b"}, {"c"}) +
                            Step("Relu", {"x"}, {"d"}, Int("novel", 1)) + Output("c"))),
              AllOf(HasSubstr("UNIMPLEMENTED"), HasSubstr("4 unsupported"), HasSubstr("strings"),
                    HasSubstr("ai.onnx.ml.Scaler"), HasSubstr("2 x Mystery"),
                    HasSubstr("Relu with the attribute novel")));
  EXPECT_THAT(Refusal(Model(Dense(), 30)), HasSubstr("opset 30"));
}

TEST(Onnx, EveryCutOfAFileIsRefused) {
  const std::string file = Model(Dense());
  for (size_t size = 4; size < file.size(); ++size)
    EXPECT_THAT(Refusal(file.substr(0, size)), HasSubstr("DATA_LOSS")) << size;
  EXPECT_THAT(Refusal("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
}

TEST(Onnx, NestingHasALimit) {
  std::string graph;
  for (int depth = 0; depth < 200; ++depth)
    graph = Step("If", {"c"}, {"y"}, Subgraph("then_branch", graph));
  EXPECT_THAT(Refusal(Model(graph)), HasSubstr("levels of subgraphs"));
}

TEST(Onnx, ReadsEachFormOfData) {
  const auto value = [](const std::string& field) {
    return Loaded(field + Step("Cast", {"w"}, {"y"}, Int("to", kInt64)) + Output("y")).Invoke();
  };
  EXPECT_TRUE(Near(value(Field(5, Header("w", kInt8, {2}) + Field(5, -3) + Field(5, 4))),
                   isotrace::Ints({-3, 4})));
  EXPECT_TRUE(Near(value(Field(5, Header("w", kInt4, {3}) + Field(9, "\x7f\x08"))),
                   isotrace::Ints({-1, 7, -8})));
  EXPECT_TRUE(Near(value(Field(15, Field(1, Data("w", Floats({5}))) +
                                       Field(2, Data("", isotrace::Ints({1, 0}, {1, 2}))) +
                                       Field(3, 2) + Field(3, 2))),
                   isotrace::Ints({0, 0, 5, 0}, {2, 2})));
  EXPECT_THAT(
      Refusal(Model(Field(5, Header("w", kFloat, {1000, 1000}) + Field(9, "1234")) + Output("w"))),
      HasSubstr("but it has 4"));
}

TEST(Onnx, ExternalDataStaysBesideTheModel) {
  const fs::path root = exported::TempPath("external");
  fs::create_directories(root / "model/inner");
  fs::create_directories(root / "snapshot");
  const float values[] = {0, 1, 2};
  for (const char* name : {"external/outside", "external/model/inner/data", "external/model/blob"})
    exported::WriteFile(name, {reinterpret_cast<const char*>(values), sizeof values});
  fs::create_symlink("../outside", root / "model/link");
  fs::create_symlink("..", root / "model/up");
  const auto load = [&](const std::string& location, const char* offset = "4",
                        const char* path = "model/m.onnx") {
    const auto entry = [](const char* key, const std::string& value) {
      return Field(13, Field(1, key) + Field(2, value));
    };
    fs::remove(root / "model/m.onnx");
    exported::WriteFile("external/model/m.onnx",
                        Model(Field(5, Header("w", kFloat, {2}) + entry("location", location) +
                                           entry("offset", offset) + Field(14, 1)) +
                              Output("w")));
    return LoadOnnx(root / path);
  };
  EXPECT_TRUE(Near(Verified(load("inner/data")).Invoke(), Floats({1, 2})));
  for (const std::string& location :
       Names{"../outside", root / "model/blob", "link", "up/outside", "inner/../blob", ""})
    EXPECT_THAT(load(location).status().message(), HasSubstr("must lie in the model's folder"))
        << location;
  EXPECT_TRUE(absl::IsNotFound(load("missing").status()));
  EXPECT_TRUE(absl::IsDataLoss(load("blob", "8").status()));
  // As in Hugging Face's cache.
  fs::create_symlink("../model/m.onnx", root / "snapshot/m.onnx");
  fs::create_symlink("../model/blob", root / "snapshot/weights");
  EXPECT_TRUE(Near(Verified(load("weights", "4", "snapshot/m.onnx")).Invoke(), Floats({1, 2})));
}

TEST(Onnx, SpelledOutLayersBecomeOneKernelEach) {
  const std::string norm = Step("ReduceMean", {"x"}, {"m"}, Ints("axes", {-1})) +
                           Step("Sub", {"x", "m"}, {"d"}) + Real("two", 2) +
                           Step("Pow", {"d", "two"}, {"s"}) +
                           Step("ReduceMean", {"s"}, {"v"}, Ints("axes", {-1})) +
                           Real("eps", 1e-5) + Step("Add", {"v", "eps"}, {"e"}) +
                           Step("Sqrt", {"e"}, {"r"}) + Step("Div", {"d", "r"}, {"y"});
  const std::string gelu = Real("root", std::sqrt(2)) + Real("one", 1) +
                           Weight("half", Floats({0.5})) + Weight("w", Sample({16, 16})) +
                           Step("MatMul", {"x", "w"}, {"h"}) + Step("Div", {"h", "root"}, {"a"}) +
                           Step("Erf", {"a"}, {"b"}) + Step("Add", {"b", "one"}, {"c"}) +
                           Step("Mul", {"h", "c"}, {"d"}) + Step("Mul", {"d", "half"}, {"y"});
  const Tensor x = Sample({8, 16});
  const auto compiled = [](const std::string& nodes) {
    return ValueOrThrow(Compile(Loaded(Input("x", kFloat, {"n", "16"}) + nodes + Output("y"), 11)));
  };
  EXPECT_EQ(KernelsOf(compiled(norm), {x}), "simd:fused");
  EXPECT_THAT(OpNames(compiled(gelu).graph()), HasSubstr("gelu"));
  EXPECT_TRUE(
      Agree(RunOrThrow(compiled(gelu), {x}), {isotrace::gelu(matmul(x, Sample({16, 16})))}));
}

TEST(Onnx, AttentionThatZeroesNansIsRecognizedAndExact) {
  const Names sizes = {"2", "4", "8"};
  const Program program = Loaded(
      Input("q", kFloat, sizes) + Input("v", kFloat, sizes) + Input("mask", kFloat, {"4", "4"}) +
      Real("zero", 0) + Step("Transpose", {"q"}, {"k"}, Ints("perm", {0, 2, 1})) +
      Step("MatMul", {"q", "k"}, {"s"}) + Step("Add", {"s", "mask"}, {"t"}) +
      Step("Softmax", {"t"}, {"w"}) + Step("IsNaN", {"w"}, {"bad"}) +
      Step("Where", {"bad", "zero", "w"}, {"safe"}) + Step("MatMul", {"safe", "v"}, {"y"}) +
      Output("y"));
  const Tensor hidden = where(unsqueeze(arange(4), 1) == 2, -INFINITY, zeros({4, 4}));
  const List inputs = {Sample({2, 4, 8}),
                       where(reshape(arange(64), {2, 4, 8}) == 5, NAN, Sample({2, 4, 8}, 1)),
                       hidden};
  const Executable executable = ValueOrThrow(Compile(program));
  EXPECT_THAT(KernelsOf(executable, inputs), HasSubstr("attention"));
  EXPECT_TRUE(Agree(RunOrThrow(executable, inputs),
                    OnReference([&](const List& x) { return program.Call(x); }, inputs)));
}

TEST(Onnx, AnIntegerProductIsExact) {
  const Tensor a = full({1, 1001}, 255, DType::kUInt8), b = full({1001, 1}, 127, DType::kInt8);
  EXPECT_EQ(Loaded(Weight("a", a) + Weight("b", b) + Step("MatMulInteger", {"a", "b"}, {"y"}) +
                   Output("y"))
                .Invoke()
                .item<int64_t>(),
            255 * 127 * 1001);
}

}  // namespace
}  // namespace isotrace::onnx_model
