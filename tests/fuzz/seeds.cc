// The inputs that the fuzzers start from. They are made here, so that they follow the formats.
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/fuzz/onnx.h"
#include "isotrace/tests/fuzz/targets.h"
#include "isotrace/tests/support/random_program.h"
#include "isotrace/tests/transforms/cases.h"
#include "isotrace/tracer/trace.h"

namespace isotrace::fuzz {
namespace {

using Strings = std::vector<std::string>;

template <typename Write>
std::string Written(const Write& write) {
  const std::string path = exported::TempPath("seed");
  ThrowIfError(write(path));
  return exported::ReadFile(path);
}

// Every `step`th of the ops' own test cases, and random programs.
std::vector<Program> Programs(size_t step) {
  std::vector<Program> programs;
  const std::vector<Case> cases = AllCases();
  for (size_t i = 0; i < cases.size(); i += step) {
    Draw draw(i, i);
    Example example = cases[i].make(draw);
    for (Tensor& x : example.inputs) x = IsFloatingTensor(x) ? to(x, DType::kFloat32) : x;
    const TraceMode mode = i % 3 == 0 ? TraceMode::kSymbolic : TraceMode::kFake;
    programs.push_back(ValueOrThrow(Trace({.mode = mode}, example.f, example.inputs)));
  }
  for (uint32_t seed = 0; seed < 12; ++seed) {
    programs.push_back(
        ValueOrThrow(Trace({.mode = TraceMode::kSymbolic}, RandomProgram{.seed = seed, .steps = 3},
                           ones({4, 4}), ones({4, 4}))));
  }
  return programs;
}

// Without the types of calls, a change to one line leaves the later ones valid.
std::string WithoutTypes(const std::string& text) {
  return absl::StrJoin(absl::StrSplit(text, '\n'), "\n",
                       [](std::string* out, std::string_view line) {
                         const bool binds_symbol = line.find(" = item(") != std::string_view::npos;
                         *out += binds_symbol ? line : line.substr(0, line.find(" : "));
                       });
}

Strings GraphTexts() {
  Strings texts;
  for (const Program& program : Programs(1)) {
    texts.push_back(texts.size() % 16 == 0 ? program.ToString() : WithoutTypes(program.ToString()));
  }
  return texts;
}

Strings SavedPrograms() {
  Strings files;
  for (const Program& program : Programs(5)) {
    files.push_back(Written([&](const std::string& path) { return Save(path, program); }));
  }
  using Named = std::map<std::string, Tensor>;
  const Tensor weight = ones({2, 3}), tied = reshape(weight, {2, 3});
  const Named state = {{"sum", ones({2})}};
  const auto step = [&](const Tensor& x, double scale, const std::string&, const Named& buffers) {
    const Tensor y = linear(x * scale, weight) + linear(x, tied);
    return std::pair(y, Named{{"arg3_sum", buffers.at("sum") + y}});
  };
  const Program program = ValueOrThrow(Trace(step, ones({3}), 0.5, std::string("text"), state));
  files.push_back(Written([&](const std::string& path) {
    return Save(path, program, {.buffers = {{"arg3_sum", ones({2})}}});
  }));
  return files;
}

Strings Archives() {
  using exported::Meta;
  constexpr int kF32 = exported::kF32;
  exported::Module m;
  const exported::Size rows("Symbol('s0', positive=True, integer=True)", 2);
  m.range_constraints = R"("s0": {"min_val": 2, "max_val": 64})";
  const std::string x = m.Input("x", Meta(kF32, {rows, 3})), wide = Meta(kF32, {rows, 4});
  const std::string weight =
      m.Weight("parameter", "p_w", Meta(kF32, {4, 3}, {1, 4}), "w", ones({12}));
  const std::string total = m.Weight("buffer", "b_sum", Meta(kF32, {4}), "sum", ones({4}));
  const std::string y =
      m.Call("aten.linear.default", {{"input", x}, {"weight", weight}}, "y", wide);
  const std::string z =
      m.Call("aten.softmax.int", {{"self", y}, {"dim", exported::Int(-1)}}, "z", wide);
  const std::string sum = m.Call("aten.sum.dim_IntList",
                                 {{"self", z}, {"dim", exported::Ints({0})}}, "s", Meta(kF32, {4}));
  m.Return(
      {z, m.Call("aten.add_.Tensor", {{"self", total}, {"other", sum}}, "t", Meta(kF32, {4}))});
  return {exported::ReadFile(m.Save()),
          exported::ReadFile(exported::WriteZip(m.ToEntries(), /*deflate=*/true))};
}

Strings TensorFiles(bool npy) {
  Strings files;
  for (const DType dtype : {DType::kBool, DType::kInt16, DType::kFloat16, DType::kFloat32}) {
    for (const Shape& shape : {Shape{}, Shape{2, 3}, Shape{1, 0, 2}}) {
      const Tensor tensor = ones(shape, dtype);
      files.push_back(Written([&](const std::string& path) {
        return npy ? SaveNpy(path, tensor)
                   : SaveSafetensors(path, {{{"a", tensor}, {"b", arange(2)}}, {{"key", "value"}}});
      }));
    }
  }
  return files;
}

}  // namespace

std::vector<std::string> Seeds(std::string_view target) {
  if (target == "graph_text") return GraphTexts();
  if (target == "saved_program") return SavedPrograms();
  if (target == "onnx") return OnnxModels();
  if (target == "pt2") return Archives();
  if (target == "npy" || target == "safetensors") return TensorFiles(target == "npy");
  return {"2*a + b // 4 - a % 3",
          "min(a, 7) * max(b - 1, -a)",
          "(a*b + 6*a) // (2*a + 2) % (b + 4)",
          "((a - 1) // 2 + 1 - 3) // 2",
          "Add(Mul(Integer(2), Symbol('a', integer=True)), FloorDiv(Symbol('b'), Integer(3)))",
          "Max(Integer(1), Min(Symbol('a'), PythonMod(Symbol('b'), Integer(4))))",
          "CeilToInt(IntTrueDiv(Pow(Symbol('a'), Integer(2)), Integer(3)))",
          "L['a'].size()[0] % 2 == 0 and max(1, L['b'].size()[1] // 2) != 1"};
}

}  // namespace isotrace::fuzz
