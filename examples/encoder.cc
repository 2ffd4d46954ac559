// Embeds sentences with a BERT model from Hugging Face, and prints how alike they are.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "isotrace/examples/arguments.h"
#include "isotrace/examples/models/load_bert.h"
#include "isotrace/examples/timing.h"
#include "isotrace/runtime/compile.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::examples {
namespace {

constexpr char kUsage[] = R"(Usage: encoder FOLDER [SENTENCE...]

FOLDER holds the config.json and model.safetensors of a BERT model. To get one, use the `hf` command
of the Python package huggingface_hub, or download the two files from huggingface.co:

  hf download sentence-transformers/all-MiniLM-L6-v2 config.json model.safetensors --local-dir minilm

A SENTENCE is a list of token ids, such as 101,7592,102. Without any, three samples are used.
)";

struct Sentence {
  std::string text;
  std::vector<int64_t> ids;
};

// In the vocabulary that all-MiniLM-L6-v2 shares with bert-base-uncased.
std::vector<Sentence> Samples() {
  return {
      {"A cat sleeps on the sofa.", {101, 1037, 4937, 25126, 2006, 1996, 10682, 1012, 102}},
      {"The kitten is napping on a couch.",
       {101, 1996, 18401, 2003, 18996, 4691, 2006, 1037, 6411, 1012, 102}},
      {"Interest rates rose again.", {101, 3037, 6165, 3123, 2153, 1012, 102}},
  };
}

// The ids and the mask of a batch, padded to its longest sentence.
std::pair<Tensor, Tensor> Pad(const std::vector<Sentence>& sentences) {
  size_t length = 0;
  for (const Sentence& sentence : sentences) length = std::max(length, sentence.ids.size());
  std::vector<Tensor> ids, mask;
  for (const Sentence& sentence : sentences) {
    const Tensor tokens = Tensor::FromVector(sentence.ids);
    const Shape padding = {0, length - sentence.ids.size()};
    ids.push_back(constant_pad_nd(tokens, padding));
    mask.push_back(constant_pad_nd(ones_like(tokens), padding));
  }
  return {stack(ids), stack(mask)};
}

// The cosine between each pair of sentences, taking a sentence as the sum of its tokens' states.
Tensor Similarities(const Tensor& states, const Tensor& mask) {
  Tensor embeddings = sum(states * unsqueeze(mask, -1), 1);
  embeddings *= rsqrt(sum(square(embeddings), -1, /*keepdim=*/true));
  return linear(embeddings, embeddings);
}

void Run(const std::vector<std::string>& arguments) {
  std::vector<Sentence> sentences;
  for (size_t i = 1; i < arguments.size(); ++i) {
    sentences.push_back({arguments[i], ParseTokenIds(arguments[i])});
  }
  if (sentences.empty()) sentences = Samples();
  const auto [ids, mask] = Pad(sentences);

  const Stopwatch stopwatch;
  const Bert bert = ValueOrThrow(LoadBert(UserPath(arguments[0])));
  const Executable encoder = ValueOrThrow(Compile(ValueOrThrow(bert.TraceForAllSizes())));
  const auto encode = [&] { return ValueOrThrow(encoder.Run({ids, mask}))[0]; };
  const Tensor states = encode();
  absl::PrintF("Loaded, traced, compiled and ran in %.0f ms.\n", stopwatch.Milliseconds());
  absl::PrintF("Another run takes %.1f ms, and gives %v.\n", BestMilliseconds(encode),
               states.type());

  std::cout << "\nCosine similarities:\n";
  const Tensor similarities = Similarities(states, mask);
  for (size_t i = 0; i < sentences.size(); ++i) {
    for (const float cosine : select(similarities, 0, i).ToVector<float>())
      absl::PrintF("%7.3f", cosine);
    std::cout << "  " << sentences[i].text << "\n";
  }
}

}  // namespace
}  // namespace isotrace::examples

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.empty() || arguments[0].starts_with("-")) {
    std::cerr << isotrace::examples::kUsage;
    return arguments == std::vector<std::string>{"--help"} ? 0 : 2;
  }
  const absl::Status status = isotrace::Catch([&] { isotrace::examples::Run(arguments); });
  if (!status.ok()) std::cerr << "encoder: " << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
