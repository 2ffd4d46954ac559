// A loaded program's weights by name, archives of several programs, and files with packed weights.
#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "isotrace/formats/pt2.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/kernels/fast/harness.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::exported {
namespace {

using Weights = Program::Weights;

std::vector<std::string> NamesOf(const Weights& weights) {
  std::vector<std::string> names;
  for (const auto& [name, value] : weights) names.push_back(name);
  return names;
}

// x * a * tied + shift, which also counts its calls and has a weight that it does not use.
Module Affine() {
  Module m;
  const std::string meta = F32({1}), x = m.Input("x", meta);
  const auto weight = [&](const char* kind, const char* name, const char* file, float value) {
    return m.Weight(kind, name, meta, file, Floats({value}));
  };
  const std::string a = weight("parameter", "p_a", "a", 2),
                    tied = weight("parameter", "p_tied", "a", 2);
  const std::string shift = weight("buffer", "b_shift", "shift", 1),
                    calls = weight("buffer", "b_calls", "calls", 0);
  weight("parameter", "p_spare", "spare", 9);
  m.Call("aten.add_.Tensor", {{"self", calls}, {"other", Int(1)}}, "counted", meta);
  const std::string scaled = m.Call("aten.mul.Tensor", {{"self", x}, {"other", a}}, "scaled", meta);
  m.Return({m.Call("aten.addcmul.default",
                   {{"self", shift}, {"tensor1", scaled}, {"tensor2", tied}}, "y", meta)});
  return m;
}

TEST(NamedWeights, AreThoseOfTheStateDict) {
  ModelState state;
  const Program program = Verified(LoadPt2(Affine().Save(), &state));
  EXPECT_THAT(NamesOf(program.weights(state.buffers)),
              testing::ElementsAre("self.b_calls", "self.b_shift", "self.p_a", "self.p_spare",
                                   "self.p_tied"));
  EXPECT_THAT(NamesOf(program.parameters()), testing::ElementsAre("self.p_a"));
  EXPECT_THAT(NamesOf(program.parameters("self.p_t")), testing::ElementsAre("self.p_tied"));

  const Program changed =
      Verified(program.WithWeights({{"self.p_tied", Floats({3})}, {"self.p_spare", Floats({4})}}));
  EXPECT_TRUE(Near(changed.weights().at("self.p_spare"), Floats({4})));
  ThrowIfError(Save(TempPath("changed"), changed, state));
  const Program loaded = Verified(Load(TempPath("changed")));
  EXPECT_TRUE(Near(loaded.weights().at("self.p_a"), Floats({3})));
  EXPECT_THAT(NamesOf(loaded.parameters()), testing::ElementsAre("self.p_a"));
  EXPECT_TRUE(Near(loaded.Call({Floats({10}), Floats({0})})[0], Floats({91})));

  EXPECT_TRUE(program.WithWeights({{"self.p_a", Floats({3})}, {"self.p_tied", Floats({3})}}).ok());
  EXPECT_ERROR(program.WithWeights({{"self.p_a", Floats({3})}, {"self.p_tied", Floats({4})}}),
               "are one tensor");
  EXPECT_ERROR(program.WithWeights({{"self.p_a", Floats({3, 4})}}),
               "self.p_a must be f32[1], not f32[2]");
  EXPECT_ERROR(program.WithWeights({{"p_a", Floats({3})}}), "no weight named p_a");
  EXPECT_ERROR(program.WithWeights({{"self.b_calls", Floats({3})}}), "the model changes it");
}

TEST(NamedWeights, BecomeAnArgumentToDifferentiateIn) {
  ModelState state;
  const Program program = Verified(LoadPt2(Affine().Save(), &state));
  const Program lifted = Verified(program.WithWeightsAsArgument(program.parameters()));
  const auto loss = [&](const Weights& weights) {
    return sum(
        lifted.Invoke<std::pair<Tensor, Weights>>(Floats({10}), state.buffers, weights).first);
  };
  EXPECT_TRUE(Near(Grad(loss)(program.parameters()).at("self.p_a"), Floats({40})));
  EXPECT_TRUE(lifted.parameters().empty());
}

TEST(SeveralPrograms, LoadByName) {
  Entries entries;
  for (const auto& [name, op] :
       {std::pair("encoder", "aten.neg.default"), {"decoder", "aten.abs.default"}}) {
    Module m;
    m.Return({m.Call(op, {{"self", m.Input("x", F32({1}))}}, "y", F32({1}))});
    for (const auto& [path, content] : m.ToEntries())
      entries[absl::StrReplaceAll(path, {{"/model.", absl::StrCat("/", name, ".")},
                                         {"/model_", absl::StrCat("/", name, "_")}})] = content;
  }
  const std::string path = WriteZip(entries);
  EXPECT_EQ(OpNames(Verified(LoadPt2With({.program = "encoder"}, path))), "neg");
  EXPECT_EQ(OpNames(Verified(LoadPt2With({.program = "decoder"}, path))), "abs");
  EXPECT_ERROR(LoadPt2(path), "(decoder, encoder)", "--program");
  EXPECT_ERROR(LoadPt2With({.program = "step"}, path),
               "no program named \"step\", only decoder, encoder");
}

Tensor Ramp(const Shape& shape) {
  return reshape(to(arange(NumElements(shape)) % 7, DType::kFloat32), shape) - 3;
}

Tensor Layers(const Tensor& x, const std::vector<Tensor>& weights) {
  return linear(flatten(conv2d(x, weights[0]), 1), weights[1]);
}

std::vector<Tensor> Ramps() { return {Ramp({16, 3, 3, 3}), Ramp({40, 64})}; }

// Whether the executable works from the very bytes that the program came with.
bool RunsFromTheFile(const Program& program) {
  const Tensor x = Ramp({1, 3, 4, 4});
  const Executable executable = ValueOrThrow(Compile(program));
  EXPECT_TRUE(Near(ValueOrThrow(executable.Invoke(x)), Layers(x, Ramps())));
  const auto used = executable.PackedProgram().weight_table().packed;
  const auto is_given = [&](const auto& entry) {
    const auto given = program.weight_table().packed.find(entry.first);
    return given != program.weight_table().packed.end() &&
           given->second.data() == entry.second.data();
  };
  return !used.empty() && std::ranges::all_of(used, is_given);
}

TEST(PackedFile, IsMappedOnItsOwnProcessorAndRunsOnAnyOther) {
  const Tensor x = Ramp({1, 3, 4, 4});
  const std::vector<Tensor> weights = Ramps();
  {
    const Executable executable =
        ValueOrThrow(Compile(Traced({}, [&](const Tensor& y) { return Layers(y, weights); }, x)));
    ValueOrThrow(executable.Run({x}));
    ThrowIfError(Save(TempPath("packed"), executable.PackedProgram()));
  }
  const Program program = Verified(Load(TempPath("packed")));
  EXPECT_EQ(program.weight_table().packed.size(), 2);
  EXPECT_TRUE(RunsFromTheFile(program));
  int mapped = 0;
  kernels::ForEachTarget([&] { mapped += RunsFromTheFile(program) ? 1 : 0; });
  EXPECT_LE(mapped, 1);
  EXPECT_TRUE(Verified(program.WithWeights(program.parameters())).weight_table().packed.empty());
}

TEST(SavedVersion2, TheFileGivesItsResults) {
  const Program program = Verified(Load("tests/formats/version2/program.safetensors"));
  EXPECT_EQ(program.weight_table().packed.size(), 2);
  RunsFromTheFile(program);
}

}  // namespace
}  // namespace isotrace::exported
