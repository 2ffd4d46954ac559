#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/examples/arguments.h"
#include "isotrace/examples/models/load_decoder.h"
#include "isotrace/examples/models/sampler.h"
#include "isotrace/examples/models/sequence.h"
#include "isotrace/ir/error.h"
#include "isotrace/tests/examples/small_models.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::examples {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;
using Ids = std::vector<int64_t>;
using Floats = std::vector<float>;

auto IsNear(const Floats& expected, float error = 1e-4) {
  return Pointwise(FloatNear(error), expected);
}

Floats Fed(Sequence& sequence, const Ids& ids) {
  return ValueOrThrow(sequence.Feed(ids)).ToVector<float>();
}

std::vector<const void*> Addresses(const Sequence& sequence) {
  std::vector<const void*> addresses;
  for (const Tensor& cache : sequence.caches()) addresses.push_back(cache.data());
  return addresses;
}

Ids Text(int64_t length, int64_t stride = 7) {
  Ids ids;
  for (int64_t i = 0; i < length; ++i) ids.push_back((3 + stride * i) % 40);
  return ids;
}

class Folder : public testing::Test {
 protected:
  explicit Folder(ModelFiles files = SmallLlama()) : files_(std::move(files)) {}
  ~Folder() override { std::filesystem::remove_all(folder_); }

  absl::StatusOr<Decoder> Load(Logits logits = Logits::kLast) {
    files_.WriteTo(folder_);
    return LoadDecoder(folder_, logits);
  }
  // Compiles the files as they are now.
  Sequence Start(int64_t capacity = 48, Logits logits = Logits::kLast,
                 const CompileOptions& options = {}) {
    const Decoder decoder = ValueOrThrow(Load(logits));
    const Executable step = ValueOrThrow(Compile(decoder.program, options));
    return ValueOrThrow(Sequence::Create(step, decoder.sizes, capacity));
  }
  Floats LogitsAfter(const Ids& ids, const CompileOptions& options = {}) {
    Sequence sequence = Start(48, Logits::kLast, options);
    return Fed(sequence, ids);
  }
  void Edit(const char* from, const char* to) {
    ASSERT_EQ(absl::StrReplaceAll({{from, to}}, &files_.config), 1) << from;
  }
  std::string Refusal() { return std::string(Load().status().message()); }
  std::string RefusalOfConfig(const char* from, const char* to) {
    const std::string original = files_.config;
    Edit(from, to);
    const std::string refusal = Refusal();
    files_.config = original;
    return refusal;
  }

  const std::filesystem::path folder_ = std::filesystem::path(testing::TempDir()) / "decoder";
  ModelFiles files_;
};

struct Model {
  const char* name;
  ModelFiles (*files)();
  // The first logits after Text(9), from transformers 5.17 with the same files.
  Floats logits;
};

class Decoding : public Folder, public testing::WithParamInterface<Model> {
 protected:
  Decoding() : Folder(GetParam().files()) {}

  Sequence Share(int64_t capacity) {
    return ValueOrThrow(Sequence::Create(step_, decoder_.sizes, capacity));
  }

  const Decoder decoder_ = ValueOrThrow(Load());
  const Executable step_ = ValueOrThrow(Compile(decoder_.program));
};

INSTANTIATE_TEST_SUITE_P(
    , Decoding,
    testing::Values(
        Model{"Gpt2", SmallGpt2, {-1.639153, 0.845122, 1.209432, -0.295422, 0.507564, 1.177390}},
        Model{
            "Llama", SmallLlama, {0.122718, 1.177855, -0.697326, 0.358455, -1.520490, -0.314588}}),
    [](const auto& info) { return info.param.name; });

TEST_P(Decoding, MatchesTransformers) {
  Floats logits = LogitsAfter(Text(9));
  logits.resize(GetParam().logits.size());
  EXPECT_THAT(logits, IsNear(GetParam().logits));
}

TEST_P(Decoding, PiecesOfAnyLengthEqualOnePass) {
  const Ids text = Text(48);
  const Tensor all = ValueOrThrow(Start(48, Logits::kAll).Feed(text));
  for (const int64_t piece : {1, 2, 5, 31, 48}) {
    Sequence sequence = Share(48);
    while (sequence.length() < 48) {
      const Tensor last =
          ValueOrThrow(sequence.Feed(absl::MakeSpan(text).subspan(sequence.length(), piece)));
      EXPECT_THAT(last.ToVector<float>(),
                  IsNear(select(all, 0, sequence.length() - 1).ToVector<float>()));
    }
  }
}

TEST_P(Decoding, AStepMovesNoCacheAndPreparesNothing) {
  Sequence sequence = Share(48);
  const std::vector<const void*> addresses = Addresses(sequence);
  Fed(sequence, Text(5));
  Fed(sequence, {1});
  const Executable::Statistics before = step_.statistics();
  for (const int64_t id : Text(42)) {
    Fed(sequence, {id});
    ASSERT_EQ(Addresses(sequence), addresses);
  }
  EXPECT_EQ(before.cached_plans, 2);
  EXPECT_EQ(step_.statistics().cached_plans, 2);
  EXPECT_EQ(step_.statistics().arena_bytes, before.arena_bytes);
  EXPECT_EQ(step_.statistics().packed_weight_bytes, before.packed_weight_bytes);
}

TEST_P(Decoding, SequencesShareAnExecutableAndNothingElse) {
  const Ids one = Text(12), other = Text(12, 11);
  Sequence first = Share(12), second = Share(30);
  Floats first_logits = Fed(first, {one[0]}), second_logits;
  const size_t weight_bytes = step_.statistics().packed_weight_bytes;
  for (size_t i = 0; i < 12; ++i) {
    second_logits = Fed(second, {other[i]});
    if (i > 0) first_logits = Fed(first, {one[i]});
  }
  EXPECT_THAT(first_logits, IsNear(LogitsAfter(one)));
  EXPECT_THAT(second_logits, IsNear(LogitsAfter(other)));
  EXPECT_EQ(step_.statistics().packed_weight_bytes, weight_bytes);
}

TEST_P(Decoding, SequencesRunOnThreadsOfTheirOwn) {
  std::vector<Floats> logits(3);
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int i = 0; i < 3; ++i) {
    threads.emplace_back([&, i] {
      Sequence sequence = Share(10);
      for (const int64_t id : Text(10, i)) logits[i] = Fed(sequence, {id});
    });
  }
  threads.clear();
  for (int i = 0; i < 3; ++i) EXPECT_THAT(logits[i], IsNear(LogitsAfter(Text(10, i))));
}

TEST_P(Decoding, ACopyAndARewindGoTheirOwnWay) {
  Sequence original = Share(8);
  Fed(original, {1, 2});
  Sequence copy = original;
  Fed(original, {3});
  Fed(copy, {4});
  EXPECT_THAT(Fed(original, {5}), IsNear(LogitsAfter({1, 2, 3, 5})));
  EXPECT_THAT(Fed(copy, {5}), IsNear(LogitsAfter({1, 2, 4, 5})));
  EXPECT_THAT(copy.Rewind(5).message(), HasSubstr("cannot rewind 4 tokens to 5"));
  ThrowIfError(copy.Rewind(1));
  EXPECT_THAT(Fed(copy, {9}), IsNear(LogitsAfter({1, 9})));
}

TEST_P(Decoding, ARefusedCallLeavesTheSequenceUsable) {
  Sequence sequence = Share(6);
  Fed(sequence, {1, 2, 3, 4});
  const std::vector<const void*> addresses = Addresses(sequence);
  EXPECT_EQ(sequence.Feed({7, 8, 9}).status(),
            absl::OutOfRangeError("the cache holds 4 of 6 tokens, and has no room for 3 more"));
  EXPECT_THAT(sequence.Feed({7, 40}).status().message(), HasSubstr("id 40 is not among"));
  EXPECT_THAT(sequence.Feed({-1}).status().message(), HasSubstr("id -1 is not among"));
  EXPECT_THAT(sequence.Feed({}).status().message(), HasSubstr("no tokens"));
  EXPECT_THAT(Fed(sequence, {5, 6}), IsNear(LogitsAfter({1, 2, 3, 4, 5, 6})));
  EXPECT_TRUE(absl::IsOutOfRange(sequence.Feed({7}).status()));
  EXPECT_EQ(Addresses(sequence), addresses);
  for (const int64_t capacity : {0, 49}) {
    EXPECT_THAT(Sequence::Create(step_, decoder_.sizes, capacity).status().message(),
                HasSubstr("room for 1 to 48 tokens"));
  }
}

TEST_P(Decoding, CapturesEachWeightOnceAndInItsOwnDType) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat16}) {
    for (auto& [name, weight] : files_.weights.tensors) weight = to(weight, dtype);
    size_t narrow = 0;
    for (const Tensor& weight : ValueOrThrow(Load()).program.captures()) {
      narrow += weight.dtype() == dtype;
    }
    EXPECT_EQ(narrow, files_.weights.tensors.size());
    const Floats logits = LogitsAfter(Text(9));
    for (auto& [name, weight] : files_.weights.tensors) weight = to(weight, DType::kFloat32);
    EXPECT_THAT(logits, IsNear(LogitsAfter(Text(9))));
  }
}

TEST_P(Decoding, Int8RoundsTheLogitsALittle) {
  const Floats exact = LogitsAfter(Text(9));
  const Floats rounded = LogitsAfter(Text(9), {.int8_weights = true});
  EXPECT_THAT(rounded, Not(IsNear(exact)));
  // The logits reach about 2.
  EXPECT_THAT(rounded, IsNear(exact, 0.05));
}

TEST_F(Folder, ReadsShards) {
  const Floats expected = LogitsAfter({1, 2});
  std::filesystem::remove(folder_ / "model.safetensors");
  EXPECT_THAT(LoadDecoder(folder_).status().message(), HasSubstr("/model.safetensors: "));
  ThrowIfError(
      SaveShardedSafetensors(folder_ / "model.safetensors.index.json", files_.weights, 30000));
  const Decoder decoder = ValueOrThrow(LoadDecoder(folder_));
  Sequence sequence =
      ValueOrThrow(Sequence::Create(ValueOrThrow(Compile(decoder.program)), decoder.sizes, 2));
  EXPECT_THAT(Fed(sequence, {1, 2}), IsNear(expected));
}

TEST_F(Folder, ReadsBothLayoutsOfAConfig) {
  const Floats expected = LogitsAfter(Text(9));
  EXPECT_THAT(ValueOrThrow(Load()).stop_ids, ElementsAre(0));
  Edit(R"("rope_theta": 500)", R"("rope_parameters": {"rope_type": "default", "rope_theta": 500})");
  Edit(R"("eos_token_id": 0)", R"("eos_token_id": [2, 7])");
  EXPECT_EQ(LogitsAfter(Text(9)), expected);
  EXPECT_THAT(ValueOrThrow(Load()).stop_ids, ElementsAre(2, 7));
  EXPECT_THAT(RefusalOfConfig("default", "llama3"), HasSubstr(R"(rope_type is "llama3")"));
}

TEST_F(Folder, TiesOnlyWhatTheCheckpointLacks) {
  const Floats untied = LogitsAfter(Text(9));
  Edit(R"("rope_theta")", R"("tie_word_embeddings": true, "rope_theta")");
  EXPECT_EQ(LogitsAfter(Text(9)), untied);

  auto& tensors = files_.weights.tensors;
  const Tensor table = tensors["lm_head.weight"] = tensors.at("model.embed_tokens.weight");
  const Floats tied = LogitsAfter(Text(9));
  EXPECT_THAT(tied, Not(IsNear(untied)));
  for (const char* name : {"lm_head.weight", "model.embed_tokens.weight"}) {
    tensors.erase(name);
    EXPECT_EQ(LogitsAfter(Text(9)), tied) << name;
    tensors[name] = table;
  }
  Edit("true", "false");
  tensors.erase("lm_head.weight");
  EXPECT_THAT(Refusal(), HasSubstr("lm_head.weight is missing"));
}

TEST_F(Folder, AGenerationConfigAloneGivesTheEndTokens) {
  const auto with = [&](const char* text) {
    std::filesystem::create_directories(folder_);
    std::ofstream(folder_ / "generation_config.json") << text;
    return Load();
  };
  EXPECT_THAT(ValueOrThrow(with(R"({"eos_token_id": [5, 9]})")).stop_ids, ElementsAre(5, 9));
  EXPECT_THAT(ValueOrThrow(with(R"({"eos_token_id": 4})")).stop_ids, ElementsAre(4));
  EXPECT_THAT(ValueOrThrow(with("{}")).stop_ids, ElementsAre());
  EXPECT_THAT(with("{").status().message(), HasSubstr("generation_config.json: not a JSON"));
}

TEST_F(Folder, NamesTheFaultInAConfig) {
  EXPECT_THAT(LoadDecoder(folder_ / "none").status().message(), HasSubstr("config.json: cannot"));
  EXPECT_THAT(RefusalOfConfig("llama", "mamba"), HasSubstr(R"(model_type is "mamba")"));
  EXPECT_THAT(RefusalOfConfig("null", R"({"factor": 8})"), HasSubstr("rope_scaling is {"));
  EXPECT_THAT(RefusalOfConfig("value_heads\": 2", "value_heads\": 3"), HasSubstr("must divide"));
  EXPECT_THAT(RefusalOfConfig("dim\": 16", "dim\": 15"), HasSubstr("an even width, not 15"));
  EXPECT_THAT(RefusalOfConfig("500", "-1"), HasSubstr("rope_theta must be a number above 0"));
  EXPECT_THAT(RefusalOfConfig("layers\": 2", "layers\": 2000000000"), HasSubstr("but only 21"));
  EXPECT_THAT(RefusalOfConfig("40", "18446744073709551615"), HasSubstr("vocab_size must be"));
  EXPECT_THAT(RefusalOfConfig("dim\": 16", "dim\": 2000000000"), HasSubstr("q_proj.weight is"));
  files_ = SmallGpt2();
  EXPECT_THAT(RefusalOfConfig("gelu_new", "relu"), HasSubstr(R"(activation_function is "relu")"));
  EXPECT_THAT(RefusalOfConfig("head\": 2", "head\": 5"), HasSubstr("n_head must divide n_embd"));
}

TEST_F(Folder, NamesAMissingOrMisshapenWeight) {
  files_.weights.tensors["lm_head.weight"] = zeros({41, 64});
  EXPECT_THAT(Refusal(), HasSubstr("lm_head.weight is f32[41, 64], but the model needs"));
  files_.weights.tensors.erase("model.layers.1.mlp.up_proj.weight");
  EXPECT_THAT(Refusal(), HasSubstr("layers.1.mlp.up_proj.weight is missing"));
}

Ids Draws(const Sampling& options, const Floats& logits, size_t count) {
  Sampler sample(options);
  const Tensor tensor = Tensor::FromVector(logits);
  Ids ids(count);
  for (int64_t& id : ids) id = sample(tensor);
  return ids;
}

TEST(Sampler, GreedyTakesTheFirstOfTheLargest) {
  EXPECT_THAT(Draws({.seed = 5}, {1, 3, -2, 3}, 20), Each(1));
}

TEST(Sampler, TopKDrawsInProportionAndRepeatsWithItsSeed) {
  const Floats logits = {-1, 2 * std::log(3.0F), -0.5, 0};
  const Ids ids = Draws({.top_k = 2, .temperature = 2, .seed = 1}, logits, 4000);
  EXPECT_THAT(std::set(ids.begin(), ids.end()), ElementsAre(1, 3));
  EXPECT_NEAR(std::ranges::count(ids, 1), 3000, 100);
  EXPECT_EQ(Draws({.top_k = 2, .temperature = 2, .seed = 1}, logits, 4000), ids);
  EXPECT_NE(Draws({.top_k = 2, .temperature = 2, .seed = 2}, logits, 4000), ids);
  const Ids any = Draws({.top_k = 100}, logits, 400);
  EXPECT_THAT(std::set(any.begin(), any.end()), ElementsAre(0, 1, 2, 3));
}

TEST(Sampler, RefusesWhatHasNoDistribution) {
  EXPECT_THROW(Draws({.top_k = 0}, {1}, 1), Error);
  EXPECT_THROW(Draws({.temperature = 0}, {1}, 1), Error);
  EXPECT_THROW(Draws({}, {1, NAN}, 1), Error);
}

TEST(ParseTokenIds, TakesListsAsPeopleWriteThem) {
  for (const char* text : {"1,20,3", "1;20;3", "1 20\t3\n", "[[1, 20, 3]]",
                           "\uFEFF1\r\n20\r\n3\r\n", "1,\u00A020,3,"}) {
    EXPECT_THAT(ParseTokenIds(text), ElementsAre(1, 20, 3)) << text;
  }
  for (const char* text : {"", " ,\n", "1,two", "1,,3", "1.5", "99999999999999999999"}) {
    EXPECT_THROW(ParseTokenIds(text), Error) << text;
  }
}

}  // namespace
}  // namespace isotrace::examples
