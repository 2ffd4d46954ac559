// Trains a small transformer to recite a text, letter by letter. The forward pass, the backward
// pass and AdamW are one compiled graph.
#include <cstdint>
#include <iostream>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "isotrace/examples/models/training_step.h"
#include "isotrace/examples/models/transformer.h"
#include "isotrace/examples/timing.h"
#include "isotrace/runtime/jit.h"

namespace isotrace::examples {
namespace {

constexpr std::string_view kText =
    "A trace returns a graph, not results, so no trace around it sees a thing. A call is "
    "computation, so every mode around it sees each op. Gradients are the other way round: each "
    "tape records all that happens inside it, and so a derivative has a derivative too.";

constexpr int64_t kBatch = 16;
constexpr int64_t kLength = 32;

Tensor Tokens(std::string_view text) {
  return Tensor::FromVector(std::vector<int64_t>(text.begin(), text.end()));
}

// Random windows of the text, and the same windows one letter later.
std::pair<Tensor, Tensor> RandomBatch(const Tensor& text) {
  const Tensor starts = randint(0, text.size(0).value() - kLength, {kBatch, 1});
  const Tensor places = flatten(starts + arange(kLength));
  return {reshape(index_select(text, 0, places), {kBatch, kLength}),
          reshape(index_select(text, 0, places + 1), {kBatch, kLength})};
}

Transformer Train(int steps) {
  Transformer model = Transformer::Create(
      {.vocabulary = 128, .max_length = kLength, .blocks = 2, .heads = 4, .width = 64},
      InitialWeight);
  AdamW optimiser = AdamW::For(model, /*learning_rate=*/3e-3);
  const auto step = Jit(TrainingStep<Transformer>);
  const Tensor text = Tokens(kText);

  std::cout << " step    loss  seconds\n";
  const Stopwatch stopwatch;
  for (int i = 1; i <= steps; ++i) {
    const auto [inputs, targets] = RandomBatch(text);
    // Moving the state in donates it, so the step updates it in place.
    auto [next_model, next_optimiser, loss] =
        step(std::move(model), std::move(optimiser), inputs, targets);
    model = std::move(next_model);
    optimiser = std::move(next_optimiser);
    if (i == 1 || i % 50 == 0 || i == steps) {
      std::cout << absl::StrFormat("%5d  %6.3f  %7.2f", i, loss.item<float>(),
                                   stopwatch.Milliseconds() / 1000)
                << std::endl;
    }
  }
  std::cout << "\nTraces: " << step.statistics().traces << "\n";
  return model;
}

// Extends `text` with the likeliest next letter, again and again.
std::string Recite(const Transformer& model, std::string text, size_t length) {
  while (text.size() < length) {
    const std::string window = text.size() > kLength ? text.substr(text.size() - kLength) : text;
    const Tensor logits = select(model(unsqueeze(Tokens(window), 0)), 1, -1);
    text += argmax(logits, -1).item<char>();
  }
  return text;
}

}  // namespace
}  // namespace isotrace::examples

int main(int argc, char** argv) {
  using namespace isotrace::examples;
  int steps = 300;
  if (argc > 2 || (argc == 2 && (!absl::SimpleAtoi(argv[1], &steps) || steps < 1))) {
    std::cerr << "Usage: train [STEPS]\n";
    return 2;
  }
  const Transformer model = Train(steps);
  std::cout << "Given its first three words: " << Recite(model, "A trace returns", 73) << "\n";
}
