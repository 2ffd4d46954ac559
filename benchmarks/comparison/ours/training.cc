// Our side of the training suite. A timed call is one step under Jit, with its state donated.
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "isotrace/benchmarks/comparison/ours/mlp.h"
#include "isotrace/benchmarks/comparison/ours/worker.h"
#include "isotrace/examples/models/training_step.h"
#include "isotrace/examples/models/transformer.h"
#include "isotrace/runtime/jit.h"

namespace isotrace::comparison {
namespace {

struct Cnn {
  Tensor operator()(Tensor x) const {
    x = max_pool2d(relu(conv2d(x, weight1, bias1, /*stride=*/1, /*padding=*/1)), 2);
    x = avg_pool2d(relu(conv2d(x, weight2, bias2, /*stride=*/1, /*padding=*/1)), 2);
    return head(flatten(x, 1));
  }

  Tensor weight1, bias1, weight2, bias2;
  examples::Linear head;
};
ISOTRACE_STRUCT(Cnn, weight1, bias1, weight2, bias2, head);

Cnn CnnFor(const Task& task) {
  const auto& tensors = task.tensors;
  return {tensors.at("conv1.weight"), tensors.at("conv1.bias"), tensors.at("conv2.weight"),
          tensors.at("conv2.bias"), LayerOf(task, "head")};
}

examples::Transformer TransformerFor(const Task& task) {
  const Tensor& tokens = task.tensors.at("tokens.weight");
  return examples::Transformer::Create(
      {.vocabulary = tokens.size(0).value(),
       .max_length = task.tensors.at("positions.weight").size(0).value(),
       .blocks = CountOf(task, "blocks", "qkv.weight"),
       .heads = std::stoi(task.settings.at("heads")),
       .width = tokens.size(1).value()},
      examples::StoredWeights(task.tensors));
}

std::vector<Tensor> Batches(const Tensor& all) {
  std::vector<Tensor> batches;
  for (int64_t i = 0; i < all.size(0).value(); ++i) batches.push_back(select(all, 0, i));
  return batches;
}

template <typename Model>
Prepared Training(const Task& task, Model model) {
  auto optimiser = examples::AdamW::For(model, std::stod(task.settings.at("learning_rate")),
                                        std::stod(task.settings.at("weight_decay")));
  const auto compiled = Jit(examples::TrainingStep<Model>);
  const std::vector<Tensor> inputs = Batches(task.tensors.at("inputs"));
  const std::vector<Tensor> targets = Batches(task.tensors.at("targets"));
  auto step = [=, steps = size_t{0}]() mutable {
    const size_t batch = (steps++ * WorldSize() + WorldRank()) % inputs.size();
    Tensor loss;
    std::tie(model, optimiser, loss) =
        compiled(std::move(model), std::move(optimiser), inputs[batch], targets[batch]);
    return loss;
  };
  std::vector<Tensor> losses(std::stoi(task.settings.at("steps")));
  for (Tensor& loss : losses) loss = step();
  return {stack(losses), step};
}

}  // namespace

Prepared Prepare(const Task& task) {
  if (task.model == "mlp") return Training(task, Mlp::For(task));
  if (task.model == "cnn") return Training(task, CnnFor(task));
  return Training(task, TransformerFor(task));
}

}  // namespace isotrace::comparison
