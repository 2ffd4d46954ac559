// Trains some or all of the weights of a classifier that was loaded as a program.
#ifndef ISOTRACE_EXAMPLES_MODELS_FINE_TUNING_H_
#define ISOTRACE_EXAMPLES_MODELS_FINE_TUNING_H_

#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "isotrace/runtime/jit.h"
#include "isotrace/tracer/optimizers.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::examples {

class FineTuning {
 public:
  // It trains the parameters whose names start with `prefix`. The others stay constants, and are
  // packed.
  FineTuning(const Program& model, std::string_view prefix, double learning_rate)
      : model_(model),
        weights_(model.parameters(prefix)),
        optimiser_(AdamW::For(weights_, learning_rate)),
        step_(Jit(Update{model})) {
    if (weights_.empty()) Fail("no parameter's name starts with '", prefix, "'");
  }

  // Gives the loss before the step. The model's first result is the logits.
  Tensor Step(const std::vector<Tensor>& inputs, const Tensor& labels) {
    Tensor loss;
    // Moving the state in donates it, so the step updates it in place.
    std::tie(weights_, optimiser_, loss) =
        step_(std::move(weights_), std::move(optimiser_), inputs, labels);
    return loss;
  }

  Program Trained() const { return ValueOrThrow(model_.WithWeights(weights_)); }

 private:
  using Weights = Program::Weights;

  struct Update {
    std::tuple<Weights, AdamW, Tensor> operator()(const Weights& weights, AdamW optimiser,
                                                  const std::vector<Tensor>& inputs,
                                                  const Tensor& labels) const {
      const auto loss_of = [&](const Weights& candidate) {
        return cross_entropy(ValueOrThrow(model.WithWeights(candidate)).Call(inputs).at(0), labels);
      };
      const auto [loss, gradients] = ValueAndGrad(loss_of)(weights);
      Weights next = optimiser.Step(weights, ClipByNorm(gradients, 1.0));
      return {std::move(next), std::move(optimiser), loss};
    }

    Program model;
  };

  Program model_;
  Weights weights_;
  AdamW optimiser_;
  decltype(Jit(std::declval<Update>())) step_;
};

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_FINE_TUNING_H_
