// Runs the example programs as a user would.
#include <sys/wait.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/tests/examples/small_models.h"
#include "isotrace/tests/formats/exported.h"
#include "isotrace/tests/support/tensors.h"

namespace isotrace::examples {
namespace {

using ::testing::_;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Lt;

// What the example prints on both streams.
std::string Output(const std::string& command, int expected_status = 0) {
  FILE* const pipe = popen(("examples/" + command + " 2>&1").c_str(), "r");
  std::string output;
  for (int byte; (byte = std::fgetc(pipe)) != EOF;) output += static_cast<char>(byte);
  EXPECT_EQ(pclose(pipe), W_EXITCODE(expected_status, 0)) << output;
  return output;
}

// The numbers at the start of each line that has some.
std::vector<std::vector<double>> Table(std::string_view output) {
  std::vector<std::vector<double>> rows;
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    std::istringstream words{std::string(line)};
    std::vector<double> row;
    for (double number; words >> number;) row.push_back(number);
    if (!row.empty()) rows.push_back(row);
  }
  return rows;
}

double DifferenceIn(const std::string& output) {
  return std::stod(output.substr(output.rfind(' ')));
}

// Each token's logits favour the next, and the cache of 5 places holds the tokens so far.
TEST(Decode, FeedsItsOwnTokensUntilTheCacheIsFull) {
  using exported::F32, exported::Int, exported::kI64, exported::Meta;
  exported::Module m;
  const std::string ids = m.Input("input_ids", Meta(kI64, {1, 1})),
                    position = m.Input("cache_position", Meta(kI64, {1}));
  const std::string cache =
      m.Weight("buffer", "b_cache", Meta(kI64, {1, 5}), "cache", Ints({0, 0, 0, 0, 0}));
  const std::string table =
      m.Weight("parameter", "p_table", F32({3, 3}), "table", Floats({0, 1, 0, 0, 0, 1, 1, 0, 0}));
  m.Call("aten.index_copy_.default",
         {{"self", cache}, {"dim", Int(1)}, {"index", position}, {"source", ids}}, "written",
         Meta(kI64, {1, 5}));
  m.Return({m.Call("aten.embedding.default", {{"weight", table}, {"indices", ids}}, "logits",
                   F32({1, 1, 3}))});
  const std::string path = m.Save();
  EXPECT_THAT(Output("decode " + path + " 0,1 4"), testing::StartsWith("2 0 1 2\n"));
  EXPECT_THAT(Output("decode " + path + " 0,1 5", 1), HasSubstr("out of range"));
}

TEST(Finetune, LowersTheLossAndSavesTheStateDict) {
  exported::Module m;
  const std::string meta = exported::F32({2, 2}), x = m.Input("x", meta);
  const std::string weight = m.Weight("parameter", "p_w", meta, "w", Floats({0, 0, 0, 0}));
  m.Return({m.Call("aten.linear.default", {{"input", x}, {"weight", weight}}, "y", meta)});
  const std::string batches = exported::TempPath("batches"), folder = exported::TempPath("trained");
  ThrowIfError(SaveSafetensors(batches, {{{"x", Floats({1, 0, 0, 1, 1, 0, 0, 1}, {2, 2, 2})},
                                          {"labels", Ints({1, 0, 1, 0}, {2, 2})}}}));
  const std::string command = "finetune " + m.Save() + " " + batches + " " + folder + " 0.5";
  // AdamW's first step moves each logit by the rate.
  EXPECT_THAT(Table(Output(command)),
              ElementsAre(ElementsAre(DoubleNear(std::log(2), 1e-5)),
                          ElementsAre(DoubleNear(std::log1p(std::exp(-1)), 1e-5))));
  EXPECT_TRUE(ValueOrThrow(LoadSafetensors(folder + "/state_dict.safetensors"))
                  .tensors.contains("self.p_w"));
  EXPECT_THAT(Output(command + " head.", 1), HasSubstr("no parameter's name starts with 'head.'"));
}

TEST(Backend, RunsItsPartOfATracedModel) {
  const std::string output = Output("backend");
  EXPECT_THAT(output, HasSubstr("The accelerator ran 2 of 3 kernels."));
  EXPECT_LT(DifferenceIn(output), 1e-5);
}

TEST(Backend, RunsItsPartOfAnExportedModel) {
  using exported::F32;
  exported::Module m;
  const std::string weight = m.Weight("parameter", "w", F32({6, 4}), "w", Sample({6, 4}));
  const std::string x = m.Input("x", F32({3, 4}));
  const std::string y =
      m.Call("aten.linear.default", {{"input", x}, {"weight", weight}}, "y", F32({3, 6}));
  const std::string z = m.Call("aten.silu.default", {{"self", y}}, "z", F32({3, 6}));
  m.Return({m.Call("aten.cos.default", {{"self", z}}, "c", F32({3, 6}))});
  const std::string output = Output("backend " + m.Save());
  EXPECT_THAT(output, testing::ContainsRegex("^accelerator:partition .*\nsimd:fused.*\n.*1 of 2"));
  EXPECT_LT(DifferenceIn(output), 1e-5);
  EXPECT_THAT(Output("backend absent.pt2", 1), HasSubstr("absent.pt2"));
}

TEST(NestedTrace, EndsWithAnOuterGraphThatHasNoMarkOfTheInnerTrace) {
  EXPECT_THAT(Output("nested_trace"), testing::EndsWith(R"(
opcode         name        target    args                            kwargs
-------------  ----------  --------  ------------------------------  ------
placeholder    a           a         ()                              {}
placeholder    b           b         ()                              {}
call_function  sym_size    sym_size  (a, 0)                          {}
call_function  sym_size_1  sym_size  (b, 0)                          {}
call_function  expand      expand    (b, [1, sym_size, sym_size_1])  {}
output         output      output    (expand,)                       {}
)"));
}

TEST(Partitioner, RunsTwoPartitionsAndAgreesWithEager) {
  EXPECT_THAT(Output("partitioner"),
              HasSubstr("runs partition_1.\nThe largest difference from eager is 0.\n"));
}

TEST(PerSampleGradients, AgreeWithOneExampleAtATime) {
  const auto rows = Table(Output("per_sample_gradients"));
  ASSERT_EQ(rows.size(), 6);
  for (const std::vector<double>& row : rows) EXPECT_NEAR(row.at(1), row.at(2), 1e-4);
}

TEST(Quickstart, ShowsTheGraphAndAgreesWithEagerAtTwoSizes) {
  const std::string output = Output("quickstart");
  EXPECT_THAT(output, HasSubstr("f32[batch, 64]"));
  EXPECT_THAT(Table(output),
              ElementsAre(ElementsAre(1, _, _, Lt(1e-5)), ElementsAre(512, _, _, Lt(1e-5))));
}

TEST(Train, LearnsItsTextWithOneTrace) {
  const std::string output = Output("train");
  EXPECT_THAT(Table(output).at(0), ElementsAre(1, Gt(4), _));
  EXPECT_THAT(Table(output).at(6), ElementsAre(300, Lt(0.2), _));
  EXPECT_THAT(output, HasSubstr("Traces: 1\n"));
  EXPECT_THAT(output, HasSubstr("A trace returns a graph"));
  EXPECT_THAT(Output("train soon", 2), HasSubstr("Usage"));
}

class Encoder : public testing::Test {
 protected:
  // As under `bazel run`, relative paths start from a folder other than the program's.
  Encoder() {
    SmallBert().WriteTo(std::filesystem::path(testing::TempDir()) / "my model");
    setenv("BUILD_WORKING_DIRECTORY", testing::TempDir().c_str(), /*replace=*/1);
  }
};

TEST_F(Encoder, ComparesSentencesWhateverThePadding) {
  const auto pair = Table(Output("encoder 'my model' 1,2 9,17"));
  ASSERT_THAT(pair, ElementsAre(ElementsAre(1, Lt(1), _), ElementsAre(Lt(1), 1, _)));
  const auto padded = Table(Output("encoder 'my model' 1,2 9,17 3,4,5,6,7,8"));
  EXPECT_THAT(padded.at(0).at(1), DoubleNear(pair[0][1], 1e-3));
}

TEST_F(Encoder, SaysWhatIsWrong) {
  EXPECT_THAT(Output("encoder", 2), HasSubstr("Usage"));
  EXPECT_THAT(Output("encoder elsewhere", 1), HasSubstr("elsewhere/config.json: cannot open"));
  EXPECT_THAT(Output("encoder 'my model' hello", 1), HasSubstr("not a list of token ids"));
  EXPECT_THAT(Output("encoder 'my model' 1,777", 1), HasSubstr("777"));
  EXPECT_THAT(Output("encoder 'my model' 1,1,1,1,1,1,1,1,1,1,1,1,1", 1), HasSubstr("length"));
}

class Generate : public testing::Test {
 protected:
  Generate() {
    SmallLlama().WriteTo(std::filesystem::path(testing::TempDir()) / "llama");
    setenv("BUILD_WORKING_DIRECTORY", testing::TempDir().c_str(), /*replace=*/1);
  }
  static std::vector<double> Ids(const std::string& arguments) {
    return Table(Output("generate llama " + arguments)).at(0);
  }
};

// The ids are those of greedy search in transformers 5.17, given the same files.
TEST_F(Generate, ContinuesAPromptUntilTheTextEnds) {
  EXPECT_THAT(Ids("1,4,9 --tokens 12 --no-stop"),
              ElementsAre(33, 32, 33, 0, 25, 25, 25, 25, 25, 25, 25, 23));
  const std::string prompt = testing::TempDir() + "/prompt";
  std::ofstream(prompt) << "1 4 9\n";
  EXPECT_THAT(Ids("--tokens=12 <" + prompt), ElementsAre(33, 32, 33, 0));
  const std::string output = Output("generate llama 1 2 3 --tokens 5 --no-stop --int8 --profile");
  EXPECT_THAT(output, HasSubstr("Prompt: 3 tokens in"));
  EXPECT_THAT(output, HasSubstr("Decoding: 4 tokens in"));
  EXPECT_THAT(output, HasSubstr("simd:attention"));
  EXPECT_THAT(Output("generate llama 1 2 3 --tokens 2 --compute=int8 --weights INT4 --profile"),
              HasSubstr("i4:"));
}

TEST_F(Generate, DrawsTheSameTokensFromTheSameSeed) {
  const std::string arguments = "1 --tokens 48 --no-stop --top-k 5 --seed ";
  EXPECT_EQ(Ids(arguments + "1"), Ids(arguments + "1"));
  EXPECT_NE(Ids(arguments + "1"), Ids(arguments + "2"));
}

TEST_F(Generate, SaysWhatIsWrong) {
  EXPECT_THAT(Output("generate", 2), HasSubstr("Usage"));
  EXPECT_THAT(Output("generate llama 1 --fast", 2), HasSubstr("no option --fast"));
  EXPECT_THAT(Output("generate llama 1 --top-k", 2), HasSubstr("--top-k needs a value"));
  EXPECT_THAT(Output("generate llama 1 --weights q4", 2), HasSubstr("--weights cannot be"));
  EXPECT_THAT(Output("generate llama 1 --tokens 0", 2), HasSubstr("at least 1"));
  EXPECT_THAT(Output("generate elsewhere 1", 1), HasSubstr("elsewhere/config.json: cannot open"));
  EXPECT_THAT(Output("generate llama </dev/null", 1), HasSubstr("no token ids"));
  EXPECT_THAT(Output("generate llama 1,777 --tokens 2", 1), HasSubstr("id 777"));
  EXPECT_THAT(Output("generate llama 1,2 --tokens 48", 1), HasSubstr("need 49 positions"));
}

}  // namespace
}  // namespace isotrace::examples
