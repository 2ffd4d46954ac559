// Trains a small transformer to recite a text, letter by letter. The forward pass, the backward
// pass and AdamW are one compiled graph. Under mpirun the ranks share each batch.
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "isotrace/examples/arguments.h"
#include "isotrace/examples/models/training_step.h"
#include "isotrace/examples/models/transformer.h"
#include "isotrace/examples/timing.h"
#include "isotrace/formats/safetensors.h"
#include "isotrace/runtime/jit.h"
#include "isotrace/tracer/generator.h"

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

// This rank's share of random windows of the text, and the same windows one letter later.
std::pair<Tensor, Tensor> RandomBatch(const Tensor& text) {
  const Tensor starts = randint(0, text.size(0).value() - kLength, {kBatch, 1});
  const int64_t share = kBatch / WorldSize();
  const Tensor places = flatten(narrow(starts, 0, WorldRank() * share, share) + arange(kLength));
  return {reshape(index_select(text, 0, places), {share, kLength}),
          reshape(index_select(text, 0, places + 1), {share, kLength})};
}

// All that the rest of a run depends on.
struct State {
  Transformer model;
  AdamW optimiser;
  Tensor draws;  // The counter of the random generator.
};
ISOTRACE_STRUCT(State, model, optimiser, draws);

// The file is replaced atomically, so a job that is killed leaves the last one whole.
void Save(const std::string& path, const State& state) {
  Safetensors file;
  for (const Tensor& leaf : Flatten(state).leaves)
    file.tensors.emplace(absl::StrCat(file.tensors.size()), leaf);
  ThrowIfError(SaveSafetensors(path, file));
}

// Only rank 0 reads it, so the machines need no shared folder.
State Resume(const std::string& path, const State& fresh) {
  const bool reads = WorldRank() == 0 && std::filesystem::exists(path);
  const Safetensors file = reads ? ValueOrThrow(LoadSafetensors(path)) : Safetensors();
  int index = 0;
  return TreeMap(
      [&](const Tensor& leaf) {
        const auto saved = file.tensors.find(absl::StrCat(index++));
        if (reads && (saved == file.tensors.end() || !saved->second.type().Is(leaf.type())))
          Fail(path, " is no checkpoint of this model");
        return broadcast(reads ? saved->second : leaf);
      },
      fresh);
}

Transformer Train(int steps, const std::string& checkpoint, std::ostream& out) {
  if (kBatch % WorldSize() != 0) Fail(WorldSize(), " ranks do not divide a batch of ", kBatch);
  Transformer model = Transformer::Create(
      {.vocabulary = 128, .max_length = kLength, .blocks = 2, .heads = 4, .width = 64},
      InitialWeight);
  const auto draws = [] { return full({}, Generator::Current().counter()); };
  State state = Resume(checkpoint, {model, AdamW::For(model, /*learning_rate=*/3e-3), draws()});
  Generator generator(/*seed=*/0, state.draws.item<uint64_t>());
  const GeneratorScope scope(generator);
  const auto step = Jit(TrainingStep<Transformer>);
  const Tensor text = Tokens(kText);

  out << " step      loss  seconds\n";
  const Stopwatch stopwatch;
  for (int i = state.optimiser.steps.item<int>() + 1; i <= steps; ++i) {
    const auto [inputs, targets] = RandomBatch(text);
    // Moving the state in donates it, so the step updates it in place.
    auto [next_model, next_optimiser, loss] =
        step(std::move(state.model), std::move(state.optimiser), inputs, targets);
    state = {std::move(next_model), std::move(next_optimiser), draws()};
    if (i != 1 && i % 50 != 0 && i != steps) continue;
    if (!checkpoint.empty() && WorldRank() == 0) Save(checkpoint, state);
    out << absl::StrFormat("%5d  %8.6f  %7.2f", i, loss.item<float>(),
                           stopwatch.Milliseconds() / 1000)
        << std::endl;
  }
  out << "\nTraces: " << step.statistics().traces << "\n";
  return state.model;
}

bool IsSameOnAllRanks(const Transformer& model) {
  bool same = true;
  for (const Tensor& weight : Flatten(model).leaves)
    same &= all(all_gather(unsqueeze(weight, 0)) == weight).item<bool>();
  return same;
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

int main(int argc, char** argv) try {
  using namespace isotrace;
  using namespace isotrace::examples;
  int steps = 300;
  if (argc > 3 || (argc >= 2 && (!absl::SimpleAtoi(argv[1], &steps) || steps < 1))) {
    std::cerr << "Usage: train [STEPS [CHECKPOINT]]\n";
    return 2;
  }
  std::ostream out(WorldRank() == 0 ? std::cout.rdbuf() : nullptr);
  const Transformer model = Train(steps, argc == 3 ? UserPath(argv[2]).string() : "", out);
  if (WorldSize() > 1)
    out << "The same weights on all ranks: " << (IsSameOnAllRanks(model) ? "yes" : "no") << "\n";
  out << "Given its first three words: " << Recite(model, "A trace returns", 73) << "\n";
} catch (const isotrace::Error& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
