#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/examples/models/load_bert.h"
#include "isotrace/ir/error.h"
#include "isotrace/tests/examples/small_models.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::examples {
namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

auto IsNear(const std::vector<float>& expected) { return Pointwise(FloatNear(1e-5), expected); }

std::vector<float> StateOf(const Tensor& states, int64_t sentence, int64_t token) {
  return select(select(states, 0, sentence), 0, token).ToVector<float>();
}

class BertTest : public testing::Test {
 protected:
  absl::StatusOr<Bert> Load() {
    files_.WriteTo(folder_);
    return LoadBert(folder_);
  }
  std::vector<float> Output() { return ValueOrThrow(Load())(ids_, mask_).ToVector<float>(); }
  std::string Refusal() { return std::string(Load().status().message()); }
  std::string RefusalOfConfig(const char* from, const char* to) {
    files_.config = absl::StrReplaceAll(SmallBert().config, {{from, to}});
    return Refusal();
  }

  const std::filesystem::path folder_ = std::filesystem::path(testing::TempDir()) / "bert";
  const Tensor ids_ = Tensor::FromVector<int64_t>({3, 19, 7, 5, 0, 0}, {2, 3});
  const Tensor mask_ = Tensor::FromVector<int64_t>({1, 1, 1, 1, 1, 0}, {2, 3});
  ModelFiles files_ = SmallBert();
};

// The figures are from BertModel in transformers 5.17, given the same weights.
TEST_F(BertTest, MatchesTransformers) {
  const Tensor states = ValueOrThrow(Load())(ids_, mask_);
  EXPECT_THAT(StateOf(states, 0, 2), IsNear({-0.561627, 0.692402, -0.077398, 1.680490, -0.711373,
                                             -0.631805, -0.417083, -0.832827}));
  EXPECT_THAT(StateOf(states, 1, 0), IsNear({-0.566596, 0.754007, -0.094934, 1.661011, -0.710517,
                                             -0.632476, -0.419122, -0.792661}));
}

TEST_F(BertTest, PaddingChangesNothing) {
  const Bert bert = ValueOrThrow(Load());
  const Tensor alone =
      bert(Tensor::FromVector<int64_t>({5, 0}, {1, 2}), ones({1, 2}, DType::kInt64));
  EXPECT_THAT(StateOf(bert(ids_, mask_), 1, 1), IsNear(StateOf(alone, 0, 1)));
}

TEST_F(BertTest, OneTraceServesEverySize) {
  const Bert bert = ValueOrThrow(Load());
  const Program program = ValueOrThrow(bert.TraceForAllSizes());
  for (const Shape& shape : {Shape{1, 1}, Shape{1, 12}, Shape{4, 7}, Shape{3, 3}}) {
    const Tensor ids = randint(0, 20, shape), mask = to(ids > 3, DType::kInt64);
    EXPECT_THAT(program.Invoke(ids, mask).ToVector<float>(),
                IsNear(bert(ids, mask).ToVector<float>()));
  }
  const Tensor too_long = ones({1, 13}, DType::kInt64);
  EXPECT_THAT(Catch([&] { program.Invoke(too_long, too_long); }).message(), HasSubstr("length"));
}

TEST_F(BertTest, ReadsTheNamesOfOlderCheckpoints) {
  const std::vector<float> expected = Output();
  Safetensors renamed;
  for (const auto& [name, weight] : files_.weights.tensors) {
    renamed.tensors["bert." + absl::StrReplaceAll(name, {{"Norm.weight", "Norm.gamma"},
                                                         {"Norm.bias", "Norm.beta"}})] = weight;
  }
  files_.weights = renamed;
  EXPECT_EQ(Output(), expected);
}

TEST_F(BertTest, ConvertsWeightsToF32) {
  const std::vector<float> expected = Output();
  for (auto& [name, weight] : files_.weights.tensors) weight = to(weight, DType::kFloat64);
  EXPECT_EQ(Output(), expected);
}

TEST_F(BertTest, NamesAMissingOrMisshapenWeight) {
  const std::string name = "encoder.layer.1.output.dense.weight";
  files_.weights.tensors[name] = zeros({16, 8});
  EXPECT_THAT(Refusal(), HasSubstr(name + " is f32[16, 8], but the model needs f32[8, 16]"));
  files_.weights.tensors[name] = zeros({8, 16}, DType::kInt8);
  EXPECT_THAT(Refusal(), HasSubstr(name + " is i8[8, 16]"));
  files_.weights.tensors.erase(name);
  EXPECT_THAT(Refusal(), HasSubstr(name + " is missing"));
}

TEST_F(BertTest, NamesAMissingOrCutOffFile) {
  EXPECT_THAT(LoadBert(folder_ / "none").status().message(), HasSubstr("config.json: cannot open"));
  files_.WriteTo(folder_);
  const std::filesystem::path path = folder_ / "model.safetensors";
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 100);
  EXPECT_THAT(LoadBert(folder_).status().message(),
              HasSubstr("model.safetensors: the file is cut off"));
}

TEST_F(BertTest, NamesTheFaultInAConfig) {
  EXPECT_THAT(RefusalOfConfig("}", ""), HasSubstr("config.json: not a JSON object"));
  EXPECT_THAT(RefusalOfConfig("bert", "mpnet"), HasSubstr(R"(model_type is "mpnet")"));
  EXPECT_THAT(RefusalOfConfig("gelu", "relu"), HasSubstr(R"(hidden_act is "relu")"));
  EXPECT_THAT(RefusalOfConfig("1e-12", "null"), HasSubstr("layer_norm_eps must be a number"));
  EXPECT_THAT(RefusalOfConfig("hidden_size", "size"), HasSubstr("hidden_size must be a positive"));
  EXPECT_THAT(RefusalOfConfig("heads\": 2", "heads\": 0"), HasSubstr("heads must be a positive"));
  EXPECT_THAT(RefusalOfConfig("heads\": 2", "heads\": 3"), HasSubstr("must divide hidden_size"));
}

}  // namespace
}  // namespace isotrace::examples
