#include "isotrace/cli/commands.h"

#include <filesystem>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/cli/escape.h"
#include "isotrace/formats/npy.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::StartsWith;
using Words = std::vector<std::string>;
using Named = std::map<std::string, Tensor>;

// Standard output if `status` is 0, and otherwise standard error.
std::string Isotrace(const Words& words, int status = 0) {
  std::ostringstream out, errors;
  EXPECT_EQ(cli::Main({words.begin(), words.end()}, out, errors), status) << errors.str();
  if (status != 0) {
    EXPECT_EQ(out.str(), "");
  }
  return status == 0 ? out.str() : errors.str();
}

std::string Lookup() {
  return WriteFile("lookup.txt", R"(# Picks elements.
graph {
  symbol n in [1, 8]
  input x: f32[n]
  input at: i64[1]
  y = index_select(x, 0, at)
  z = mul(y, 2)
  return (z, n)
})");
}

std::string Inputs(const Named& tensors) {
  const std::string path = TempPath("in.safetensors");
  ThrowIfError(SaveSafetensors(path, {tensors}));
  return path;
}

Named Valid() { return {{"x", Floats({3, 4})}, {"at", isotrace::Ints({1})}}; }
std::string Out() { return TempPath("out.safetensors"); }
Named Results() { return ValueOrThrow(LoadSafetensors(Out())).tensors; }

// Adds its input to a buffer, and returns that. `module_path` is the content of a JSON string.
std::string Accumulator(const std::string& module_path = "") {
  Module m;
  m.module_path = module_path;
  const std::string meta = Meta(kF32, {1});
  m.Return({m.Call("aten.add_.Tensor",
                   {{"self", m.Weight("buffer", "b_sum", meta, "sum", Floats({10}))},
                    {"other", m.Input("x", meta)}},
                   "y", meta)});
  return m.Save();
}

TEST(Run, SavesNumberedResults) {
  EXPECT_EQ(Isotrace({"run", Lookup(), "--inputs", Inputs(Valid()), "--output", Out()}),
            "output_0: f32[1]\noutput_1: i64[]\n");
  EXPECT_TRUE(Near(Results().at("output_0"), Floats({8})));
  EXPECT_EQ(Results().at("output_1").item<int>(), 2);
}

TEST(Run, AnArrayWinsOverAFile) {
  const std::string array = TempPath("a=b.npy");
  ThrowIfError(SaveNpy(array, Floats({5, 6, 7})));
  Isotrace({"run", "--input=x=" + array, "--inputs", Inputs(Valid()), "--threads=1", "--output",
            Out(), "--", Lookup()});
  EXPECT_TRUE(Near(Results().at("output_0"), Floats({12})));
  EXPECT_THAT(Isotrace({"run", Lookup(), "--input", "y=" + array, "--output", Out()}, 1),
              HasSubstr("no input y. It takes:\n  x: f32[n]"));
}

TEST(Run, GoesOnFromTheStateInAnEarlierOutput) {
  Words words = {"run", Accumulator(), "--inputs", Inputs({{"x", Floats({1})}}), "--output", Out()};
  Isotrace(words);
  words.insert(words.end(), {"--inputs", Out()});
  Isotrace(words);
  EXPECT_TRUE(Near(Results().at("output_0"), Floats({12})));
  EXPECT_TRUE(Near(Results().at("b_sum"), Floats({12})));
}

TEST(Run, NamesABadInputAndLeavesNoOutput) {
  const auto refusal = [](const Named& inputs) {
    return Isotrace({"run", Lookup(), "--inputs", Inputs(inputs), "--output", Out()}, 1);
  };
  const auto with = [](const std::string& name, const Tensor& value) {
    Named inputs = Valid();
    inputs[name] = value;
    return inputs;
  };
  EXPECT_THAT(refusal({{"X", Floats({1})}}),
              AllOf(HasSubstr("missing:\n  x: f32[n]\n  at: i64[1]\n"), HasSubstr("model: X")));
  EXPECT_THAT(refusal(with("x", Sample({1, 2}))), HasSubstr("x must be f32[n], but is f32[1, 2]"));
  EXPECT_THAT(refusal(with("x", Sample({9}))), HasSubstr("n of x must be in [1, 8], but is 9"));
  EXPECT_THAT(refusal(with("at", isotrace::Ints({17}))), HasSubstr("17"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(TempPath("")), {}), 2);
}

TEST(Run, KeepsTheModelAndRefusesOtherFiles) {
  const std::string inputs = Inputs(Valid());
  EXPECT_THAT(Isotrace({"run", Lookup(), "--inputs", inputs, "--output", Lookup()}, 1),
              HasSubstr("would replace the model"));
  EXPECT_THAT(Isotrace({"run", inputs, "--output", Out()}, 1), HasSubstr("tensors but no graph"));
  EXPECT_THAT(Isotrace({"run", Lookup(), "--inputs", Accumulator(), "--output", Out()}, 1),
              HasSubstr("it is a .pt2 archive"));
  EXPECT_THAT(Isotrace({"run", Lookup(), "--inputs", inputs, "--output", TempPath("y.npy")}, 1),
              HasSubstr("has 2 results"));
  EXPECT_THAT(Isotrace({"show", WriteFile("bad.txt", "graph {\n y = frob()\n}")}, 1),
              AllOf(HasSubstr("bad.txt: "), HasSubstr("frob")));
}

TEST(Bench, PrintsOneObject) {
  Words words = {"bench", Lookup(), "--inputs", Inputs(Valid()), "--seconds", "0"};
  EXPECT_THAT(Isotrace(words), StartsWith("first result "));
  words.emplace_back("--json");
  EXPECT_THAT(Isotrace(words),
              AllOf(MatchesRegex(R"(\{"median_ms": [0-9.e-]+(, "[a-z0-9_]+": [0-9.e+-]+)+\}\s)"),
                    HasSubstr(R"("first_result_ms": )")));
  words.emplace_back("--profile");
  EXPECT_THAT(Isotrace(words), HasSubstr(R"("steps": [{"kernel": ")"));
}

TEST(Show, ListsWhatTheModelExpects) {
  EXPECT_THAT(Isotrace({"show", Lookup()}),
              StartsWith("Inputs:\n  x: f32[n]\n  at: i64[1]\n\nSizes:\n  n in [1, 8]\n\n"
                         "Outputs:\n  output_0: f32[1]\n  output_1: number[n]\n\nopcode"));
  EXPECT_THAT(Isotrace({"show", Accumulator()}), HasSubstr("b_sum: f32[1] (state"));
}

TEST(Show, TextIsAModelWhoseCapturesAreInputs) {
  const std::string model = WriteFile("w.txt", R"(graph {
    capture w: f32[1]
    unused = sin(w)
    y = neg(w)
    return (y)
  })");
  const std::string text = WriteFile("again.txt", Isotrace({"show", model, "--format", "text"}));
  Isotrace({"run", text, "--inputs", Inputs({{"w", Floats({2})}}), "--output", TempPath("y.npy")});
  EXPECT_TRUE(Near(ValueOrThrow(LoadNpy(TempPath("y.npy"))), Floats({-2})));
  for (const char* format : {"table", "text", "dot"}) {
    EXPECT_THAT(Isotrace({"show", model, "--format", format}), HasSubstr("sin"));
    EXPECT_THAT(Isotrace({"show", model, "--format", format, "--compiled"}),
                AllOf(HasSubstr("neg"), Not(HasSubstr("sin"))));
  }
}

TEST(Show, NamesFromAModelStayPlainText) {
  const std::string model = Accumulator(R"(a\"] \\N &lt \u001b[2J\n)");
  EXPECT_THAT(Isotrace({"show", model, "--format", "dot"}),
              HasSubstr(R"(\na\"] \\N &amp;lt \\x1b[2J\\x0a"];)"));
  EXPECT_THAT(Isotrace({"show", model, "--format", "text"}), Not(HasSubstr("\x1b")));
  EXPECT_THAT(Isotrace({"show", "caf\u00e9\x1b\xc2\x9b\xff"}, 1),
              HasSubstr("caf\u00e9\\x1b\\xc2\\x9b\\xff"));
  EXPECT_EQ(cli::JsonString("\"\\\n"), R"("\"\\\\x0a")");
}

TEST(Usage, ErrorsHaveStatusTwo) {
  const std::pair<Words, std::string> cases[] = {
      {{}, "a command is missing"},
      {{"model.pt2"}, "no command 'model.pt2'"},
      {{"run"}, "MODEL is missing"},
      {{"run", "m"}, "--output is missing"},
      {{"run", "m", "n"}, "only one MODEL"},
      {{"run", "m", "--json"}, "run has no option --json"},
      {{"run", "m", "--inputs", "--output", "o"}, "--inputs needs FILE"},
      {{"run", "m", "--input", "in.safetensors"}, "goes with --inputs"},
      {{"bench", "m", "--threads", "0"}, "from 1 to"},
      {{"bench", "m", "--seconds", "nan"}, "not 'nan'"},
      {{"bench", "m", "--json=1"}, "takes no value"},
      {{"show", "m", "--format", "svg"}, "table, text or dot"},
      {{"show", "m", "\u2014compiled"}, "two hyphens"},
      {{"show", "m", "-x"}, "no option -x"},
  };
  for (const auto& [words, message] : cases) {
    EXPECT_THAT(Isotrace(words, 2), AllOf(HasSubstr(message), HasSubstr("Usage: isotrace")));
  }
}

TEST(Usage, HelpNeedsNothingElse) {
  EXPECT_THAT(Isotrace({"--help"}), AllOf(HasSubstr("isotrace run"), HasSubstr("isotrace show")));
  EXPECT_THAT(Isotrace({"bench", "-h"}), AllOf(HasSubstr("--profile"), Not(HasSubstr("--format"))));
  EXPECT_EQ(Isotrace({"help", "run"}), Isotrace({"run", "--help"}));
}

}  // namespace
}  // namespace isotrace::exported
