#include <filesystem>
#include <string>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/cli/escape.h"
#include "isotrace/formats/npy.h"
#include "isotrace/tests/cli/harness.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::exported {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;
using ::testing::StartsWith;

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

TEST(Run, ReadsExtensionsInEitherCase) {
  const std::string model = WriteFile("neg.txt", "graph { input x: f32[2]  y = neg(x)  return y }");
  Inputs(Valid());
  const std::string index = WriteFile("I.INDEX.JSON", R"({"weight_map": {"x": "in.safetensors"}})");
  const std::string output = TempPath("OUT.NPY");
  Isotrace({"run", model, "--inputs", index, "--output", output});
  EXPECT_TRUE(Near(ValueOrThrow(LoadNpy(output)), Floats({-3, -4})));
  EXPECT_THAT(Isotrace({"run", model, "--inputs", output, "--output", Out()}, 1),
              HasSubstr("use --input NAME=FILE.npy"));
}

TEST(Run, MindsADTypeThatWeLackOnlyInATensorThatItUses) {
  // Valid inputs, but for a tensor that the file gives another dtype.
  const auto with_f4 = [](const std::string& name) {
    Named inputs = Valid();
    inputs[name] = zeros({2}, DType::kInt16);
    std::string bytes = ReadFile(Inputs(inputs));
    return WriteFile(name, bytes.replace(bytes.find("I16"), 4, "F4\" "));
  };
  const std::string spare = with_f4("spare"), needed = with_f4("x");
  const std::string index =
      WriteFile("i.json", R"({"weight_map": {"x": "spare", "at": "x", "spare": "spare"}})");
  for (const auto& [first, second] : {std::pair{spare, spare}, {index, index}, {needed, spare}}) {
    Isotrace({"run", Lookup(), "--inputs", first, "--inputs", second, "--output", Out()});
    EXPECT_TRUE(Near(Results().at("output_0"), Floats({8})));
    std::filesystem::remove(Out());
  }
  EXPECT_THAT(
      Isotrace({"run", Lookup(), "--inputs", spare, "--inputs", needed, "--output", Out()}, 1),
      HasSubstr(needed + ": tensor x has the unsupported dtype F4; save it as f32"));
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
  EXPECT_THAT(Isotrace({"bench", Lookup(), "--inputs", inputs, "--chrome-trace", Lookup()}, 1),
              HasSubstr("--chrome-trace would replace the model"));
  EXPECT_THAT(Isotrace({"run", inputs, "--output", Out()}, 1), HasSubstr("tensors but no graph"));
  EXPECT_THAT(Isotrace({"run", Lookup(), "--inputs", Accumulator(), "--output", Out()}, 1),
              HasSubstr("it is a .pt2 archive"));
  EXPECT_THAT(Isotrace({"run", Lookup(), "--inputs", inputs, "--output", TempPath("y.npy")}, 1),
              HasSubstr("has 2 results"));
  EXPECT_THAT(Isotrace({"show", WriteFile("bad.txt", "graph {\n y = frob()\n}")}, 1),
              AllOf(HasSubstr("bad.txt: line 2, column 6"), HasSubstr("frob")));
  EXPECT_THAT(Isotrace({"show", WriteFile("pasted.txt", "\n```\ngraph {\n return ()\n}\n```")}, 1),
              HasSubstr("pasted.txt: line 2, column 1"));
}

TEST(Run, RefusesTextThatIsTooLongToRead) {
  const std::string model = Lookup();
  std::filesystem::resize_file(model, size_t{1} << 36);  // The rest is a hole.
  EXPECT_THAT(Isotrace({"run", model, "--output", Out()}, 1), HasSubstr("the limit is 100000000"));
  std::filesystem::remove(model);
}

TEST(Limits, ATimeoutStopsAnEndlessLoop) {
  const std::string model = WriteFile("endless.txt", R"(graph {
    input x: f32[1]
    loop = while_loop(graph { input a: f32[1]  more = lt(a, 2)  return (more) },
                      graph { input a: f32[1]  b = sin(a)  return (b) }, [x], carries=1)
    y = getitem(loop, 0)
    return (y)
  })");
  const std::string inputs = Inputs({{"x", Floats({1})}});
  EXPECT_EQ(Isotrace({"run", model, "--inputs", inputs, "--output", Out(), "--timeout", "0.05"}, 1),
            "isotrace: the work takes longer than --timeout 0.05 allows\n");
  EXPECT_FALSE(std::filesystem::exists(Out()));
  Isotrace({"run", Lookup(), "--inputs", Inputs(Valid()), "--output", Out(), "--timeout", "1e300"});
}

TEST(Limits, MemoryIsCountedInMebibytes) {
  const std::string model = WriteFile("large.txt", R"(graph {
    input x: f32[1]
    y = expand(x, [786432])
    z = sin(y)
    return (z)
  })");
  Words words = {"run",      model, "--inputs",     Inputs({{"x", Floats({1})}}),
                 "--output", Out(), "--memory-mib", "2"};
  EXPECT_THAT(Isotrace(words, 1), HasSubstr("needs more than --memory-mib 2 allows"));
  words.back() = "8";
  EXPECT_EQ(Isotrace(words), "output_0: f32[786432]\n");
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
    unused = cos(w)
    y = neg(w)
    return (y)
  })");
  const std::string text = WriteFile("again.txt", Isotrace({"show", model, "--format", "text"}));
  Isotrace({"run", text, "--inputs", Inputs({{"w", Floats({2})}}), "--output", TempPath("y.npy")});
  EXPECT_TRUE(Near(ValueOrThrow(LoadNpy(TempPath("y.npy"))), Floats({-2})));
  for (const char* format : {"table", "text", "dot"}) {
    EXPECT_THAT(Isotrace({"show", model, "--format", format}), HasSubstr("cos"));
    EXPECT_THAT(Isotrace({"show", model, "--format", format, "--compiled"}),
                AllOf(HasSubstr("neg"), Not(HasSubstr("cos"))));
  }
}

TEST(Show, SaysWhichProviderTookEachCall) {
  const std::string model = WriteFile(
      "square.txt", "graph { input x: f32[8, 8]  y = matmul(x, x)  z = sin(y)  return (z) }");
  EXPECT_THAT(Isotrace({"show", model, "--compiled"}),
              HasSubstr("y -> y  [simd]\nfused: z -> z  [simd]\n"));
  EXPECT_THAT(Isotrace({"show", model, "--compiled", "--kernels", "oneDNN, reference"}),
              HasSubstr("y -> y  [onednn]\nsingle: z -> z  [reference]\n"));
  EXPECT_THAT(Isotrace({"show", model, "--compiled", "--kernels=onednn"}, 1),
              HasSubstr("add reference"));
}

TEST(Show, NamesFromAModelStayPlainText) {
  const std::string model = Accumulator(R"(a\"] <b> \\N &lt \u001b[2J\n)");
  EXPECT_THAT(Isotrace({"show", model, "--format", "dot"}),
              HasSubstr(R"(>a&quot;] &lt;b&gt; \\N &amp;lt \\x1b[2J\\x0a</font>)"));
  EXPECT_THAT(Isotrace({"show", model, "--format", "text"}), Not(HasSubstr("\x1b")));
  EXPECT_THAT(Isotrace({"show", "caf\u00e9\x1b\xc2\x9b\xff"}, 1),
              HasSubstr("caf\u00e9\\x1b\\xc2\\x9b\\xff"));
  const std::string trace = TempPath("trace.json");
  const std::string json =
      Isotrace({"bench", model, "--inputs", Inputs({{"x", Floats({1})}}), "--seconds", "0",
                "--json", "--profile", "--chrome-trace", trace});
  EXPECT_THAT(json + ReadFile(trace),
              AllOf(HasSubstr("traceEvents"), Not(HasSubstr("\x1b")), Not(HasSubstr("a\"]"))));
  EXPECT_EQ(cli::DotText("]]"), "&#93;&#93;");
  // Overlong, a surrogate, a mark that reorders, a whole emoji, and one that is cut off.
  EXPECT_EQ(cli::OneLine("\xc0\x80 \xed\xa0\x80 \xe2\x80\xae \U0001F600 \xf0\x9f"),
            R"(\xc0\x80 \xed\xa0\x80 \xe2\x80\xae )"
            "\U0001F600"
            R"( \xf0\x9f)");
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
      {{"convert", "m"}, "--output is missing"},
      {{"show", "m", "--output", "o"}, "show has no option --output"},
      {{"show", "m", "--timeout", "0"}, "above 0"},
      {{"show", "m", "--timeout", "nan"}, "not 'nan'"},
      {{"show", "m", "--timeout", "1,5"}, "not '1,5'"},
      {{"bench", "m", "--timeout", "2"}, "must exceed --seconds, which is 3"},
      {{"show", "m", "--memory-mib", "2G"}, "2048 for 2 GiB"},
      {{"show", "m", "--memory-mib", "-1"}, "not '-1'"},
      {{"show", "m", "--memory-mib", "17592186044416"}, "from 1 to"},
      {{"show", "m", "--format", "svg"}, "table, text or dot"},
      {{"show", "m", "\u2014compiled"}, "two hyphens"},
      {{"show", "m", "-x"}, "no option -x"},
      {{"show", "m", "--kernels", "mkl"}, "some of simd,onednn,reference"},
      {{"show", "m", "--kernels", "simd,simd"}, "each once"},
      {{"show", "m", "--kernels", ","}, "not ','"},
      {{"show", "m", "--format"}, "--format"},
      {{"--threads=2", "run", "m"}, "the command must come before --threads"},
  };
  for (const auto& [words, message] : cases) {
    EXPECT_THAT(Isotrace(words, 2), AllOf(HasSubstr(message), HasSubstr("Usage: isotrace")));
  }
}

TEST(Usage, HelpNeedsNothingElse) {
  EXPECT_THAT(Isotrace({"--help"}), AllOf(HasSubstr("isotrace run"), HasSubstr("isotrace show")));
  EXPECT_THAT(Isotrace({"bench", "-h"}), AllOf(HasSubstr("--profile"), Not(HasSubstr("--format"))));
  EXPECT_EQ(Isotrace({"help", "run"}), Isotrace({"run", "--help"}));
  EXPECT_THAT(Isotrace({"--version"}), MatchesRegex("isotrace [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

}  // namespace
}  // namespace isotrace::exported
