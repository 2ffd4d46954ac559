#include <filesystem>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/saved_program.h"
#include "isotrace/tests/cli/harness.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Its name says nothing of what it is.
std::string Saved() { return TempPath("saved"); }

std::string Dense() {
  Module m;
  const std::string result = Meta(kF32, {3, 5});
  const std::string weight = m.Weight("parameter", "p_w", Meta(kF32, {5, 7}), "w", Sample({35}));
  const std::string y =
      m.Call("aten.linear.default",
             {{"input", m.Input("x", Meta(kF32, {3, 7}))}, {"weight", weight}}, "y", result);
  m.Return({m.Call("aten.tanh.default", {{"self", y}}, "z", result)});
  return m.Save();
}

std::string OutputBytes(const std::string& model, const Tensor& x) {
  Isotrace({"run", model, "--inputs", Inputs({{"x", x}}), "--output", Out()});
  return ReadFile(Out());
}

// The text of the saved program, with one replacement.
std::string Edited(const std::string& from, const std::string& to) {
  std::string text = Isotrace({"show", Saved(), "--format", "text"});
  return WriteFile("edited.txt", text.replace(text.find(from), from.size(), to));
}

TEST(Convert, GivesAModelWithTheSameBits) {
  const std::string archive = Dense();
  Isotrace({"convert", archive, "--output", Saved()});
  const Tensor x = Sample({3, 7});
  EXPECT_EQ(OutputBytes(Saved(), x), OutputBytes(archive, x));
  EXPECT_EQ(Isotrace({"show", Saved()}), Isotrace({"show", archive}));
  EXPECT_THAT(Isotrace({"bench", Saved(), "--inputs", Inputs({{"x", x}}), "--seconds", "0"}),
              HasSubstr("median"));
  Isotrace({"convert", Saved(), "--output", TempPath("again")});
  EXPECT_EQ(ReadFile(TempPath("again")), ReadFile(Saved()));
}

// A wide layer, and a narrow one that no option changes.
std::string Wide() {
  Module m;
  const std::string wide =
      m.Weight("parameter", "p_wide", F32({256, 256}), "wide", Sample({65536}));
  const std::string narrow =
      m.Weight("parameter", "p_narrow", F32({4, 256}), "narrow", Sample({1024}));
  const std::string y =
      m.Call("aten.linear.default", {{"input", m.Input("x", F32({5, 256}))}, {"weight", wide}}, "y",
             F32({5, 256}));
  m.Return({m.Call("aten.linear.default", {{"input", y}, {"weight", narrow}}, "z", F32({5, 4}))});
  return m.Save();
}

TEST(Convert, WritesIntegersThatGiveTheBitsOfTheFlag) {
  const std::string archive = Wide();
  const Tensor x = Sample({5, 256});
  Isotrace({"convert", archive, "--weights", "int4", "--output", Saved()});
  EXPECT_LT(ReadFile(Saved()).size(), ReadFile(archive).size() / 5);
  EXPECT_THAT(Isotrace({"show", Saved(), "--format", "text"}),
              AllOf(HasSubstr("dequantize"), HasSubstr("i8[256, 128]")));
  EXPECT_THAT(Isotrace({"show", Saved(), "--compiled"}), Not(HasSubstr("reference")));
  const std::string saved = OutputBytes(Saved(), x);
  EXPECT_NE(saved, OutputBytes(archive, x));
  Isotrace({"run", archive, "--inputs", Inputs({{"x", x}}), "--output", Out(), "--weights=INT4"});
  EXPECT_EQ(ReadFile(Out()), saved);
  EXPECT_THAT(Isotrace({"convert", archive, "--weights", "w.safetensors", "--output", Saved()}, 2),
              HasSubstr("--weights takes int8 or int4"));
}

TEST(Convert, PacksTheWeightsOfOneRun) {
  const std::string archive = Wide();
  const Tensor x = Sample({5, 256});
  EXPECT_THAT(Isotrace({"convert", archive, "--pack", "--output", Saved()}, 1),
              HasSubstr("x: f32[5, 256]"));
  Isotrace({"convert", archive, "--pack", "--inputs", Inputs({{"x", x}}), "--output", Saved()});
  EXPECT_THAT(ReadFile(Saved()), HasSubstr("p_wide+0"));
  EXPECT_EQ(OutputBytes(Saved(), x), OutputBytes(archive, x));
  EXPECT_THAT(Isotrace({"show", Saved(), "--program", "step"}, 1), HasSubstr("holds one program"));
}

TEST(Check, NamesTheCallsThatErr) {
  const std::string archive = Wide(), inputs = Inputs({{"x", Sample({5, 256})}});
  EXPECT_THAT(Isotrace({"run", archive, "--inputs", inputs, "--output", Out(), "--check"}),
              AllOf(HasSubstr("output_0: 0.00e+00"), HasSubstr("No call adds")));
  // Uniform weights on 16 steps are off by about a sixteenth.
  EXPECT_THAT(Isotrace({"run", archive, "--inputs", inputs, "--output", Out(), "--check",
                        "--weights", "int4"}),
              AllOf(testing::ContainsRegex("output_0: [3-9]\\...e-02"),
                    HasSubstr("linear = linear(x, p_wide)"), Not(HasSubstr("p_narrow"))));
}

TEST(Convert, KeepsState) {
  Isotrace({"convert", Accumulator(), "--output", Saved()});
  OutputBytes(Saved(), Floats({1}));
  EXPECT_TRUE(Near(Results().at("b_sum"), Floats({11})));
}

TEST(Convert, TextAndBackGivesTheSameFile) {
  for (const auto make : {+[] { return Dense(); }, +[] { return Accumulator(); }}) {
    Isotrace({"convert", make(), "--output", Saved()});
    Isotrace({"convert", Edited("", ""), "--inputs", Saved(), "--output", TempPath("again")});
    EXPECT_EQ(ReadFile(TempPath("again")), ReadFile(Saved()));
  }
}

TEST(Convert, AnEditKeepsStateWhileTheInputsAreTheSame) {
  Isotrace({"convert", Accumulator(), "--output", Saved()});
  Isotrace({"convert", Edited("= add(", "= sub("), "--inputs", Saved(), "--output", Saved()});
  OutputBytes(Saved(), Floats({1}));
  EXPECT_TRUE(Near(Results().at("b_sum"), Floats({9})));

  const std::string wider = Edited("input x", "input more: f32[]\n input x");
  Isotrace({"convert", wider, "--inputs", Saved(), "--output", Saved()});
  EXPECT_THAT(Isotrace({"show", Saved()}),
              AllOf(HasSubstr("more: f32[]"), Not(HasSubstr("(state"))));
}

TEST(Convert, TextNeedsAValueForEachCapture) {
  const std::string model = WriteFile("affine.txt", R"(graph {
    input x: f32[1]
    capture w: f32[1]
    capture b: f32[1]
    y = mul(x, w)
    z = add(y, b)
    return (z)
  })");
  Words words = {"convert", model, "--output", Saved()};
  EXPECT_THAT(Isotrace(words, 1), HasSubstr("captures are missing:\n  w: f32[1]\n  b: f32[1]\n"));
  const std::string array = TempPath("b.npy");
  words.insert(words.end(), {"--inputs", Inputs({{"w", Floats({2})}}), "--input", "b=" + array});
  ThrowIfError(SaveNpy(array, Floats({1, 2})));
  EXPECT_THAT(Isotrace(words, 1), HasSubstr("capture b must be f32[1], but is f32[2]"));
  EXPECT_FALSE(std::filesystem::exists(Saved()));
  ThrowIfError(SaveNpy(array, Floats({1})));
  Isotrace(words);
  EXPECT_TRUE(Near(ValueOrThrow(Load(Saved())).Call({Floats({3})})[0], Floats({7})));
}

TEST(Convert, TiedWeightsComeAlong) {
  const Tensor shared = Floats({3});
  const Program program =
      ValueOrThrow(Program::Parse("graph { input x: f32[1]  capture a: f32[1]  capture b: f32[1]  "
                                  "y = mul(x, a)  z = add(y, b)  return (z) }",
                                  {shared, shared}));
  ThrowIfError(Save(Saved(), program));
  const std::string text = Edited("", "");
  Isotrace({"convert", text, "--inputs", Saved(), "--output", TempPath("again")});
  EXPECT_EQ(ReadFile(TempPath("again")), ReadFile(Saved()));
  Isotrace({"run", text, "--inputs", Saved(), "--inputs", Inputs({{"x", Floats({2})}}), "--output",
            Out()});
  EXPECT_TRUE(Near(Results().at("output_0"), Floats({9})));
}

TEST(Convert, DamagedWeightsGetNoNewChecksum) {
  Isotrace({"convert", Dense(), "--output", Saved()});
  const std::string text = Edited("", "");
  std::string bytes = ReadFile(Saved());
  bytes[bytes.size() - 20] ^= 1;
  const std::string damaged = WriteFile("damaged", bytes);
  EXPECT_THAT(Isotrace({"convert", text, "--inputs", damaged, "--output", Out()}, 1),
              HasSubstr("checksum"));
  EXPECT_THAT(Isotrace({"show", damaged}, 1), HasSubstr("checksum"));
}

TEST(Convert, KeepsItsModelAndItsWeights) {
  const std::string archive = Dense(), before = ReadFile(archive), link = TempPath("link");
  std::filesystem::create_symlink(archive, link);
  EXPECT_THAT(Isotrace({"convert", archive, "--output", link}, 1),
              HasSubstr("would replace the model"));
  EXPECT_EQ(ReadFile(archive), before);
  EXPECT_THAT(Isotrace({"convert", archive, "--inputs", Inputs(Valid()), "--output", Saved()}, 1),
              HasSubstr("has its own weights"));
}

}  // namespace
}  // namespace isotrace::exported
