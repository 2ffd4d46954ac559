// Optimisers as values, so that a compiled step can take one and return the next. They compute what
// those of torch.optim do. docs/training.md is the guide.
#ifndef ISOTRACE_TRACER_OPTIMIZERS_H_
#define ISOTRACE_TRACER_OPTIMIZERS_H_

#include <utility>
#include <vector>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/tree.h"

namespace isotrace {

namespace internal {

template <typename Optimizer, typename Model>
Model StepTree(Optimizer& optimizer, const Model& model, const Model& gradients,
               const Operand& rate_factor) {
  FlatTree flat = isotrace::Flatten(model);
  const FlatTree given = isotrace::Flatten(gradients);
  ExpectFit(given.spec == flat.spec, given.spec);
  optimizer.Update(flat.leaves, given.leaves, rate_factor);
  return Unflatten(flat.spec, std::move(flat.leaves), model);
}

std::vector<Tensor> ZerosLike(const std::vector<Tensor>& weights);
std::vector<Tensor> ClipLeaves(std::vector<Tensor> gradients, double max_norm);

}  // namespace internal

// In both, a `Model` is any tree of tensors, of which the floating ones are trained. `Step`
// advances the optimiser, and returns the updated model. Jit traces again whenever a plain number
// changes, so a schedule passes a tensor as `rate_factor`, which multiplies the learning rate.

struct Sgd {
  template <typename Model>
  static Sgd For(const Model& model, double learning_rate, double momentum = 0,
                 double weight_decay = 0) {
    return {learning_rate, momentum, weight_decay,
            momentum == 0 ? std::vector<Tensor>() : internal::ZerosLike(Flatten(model).leaves)};
  }

  template <typename Model>
  Model Step(const Model& model, const Model& gradients, const Operand& rate_factor = 1) {
    return internal::StepTree(*this, model, gradients, rate_factor);
  }
  void Update(std::vector<Tensor>& weights, const std::vector<Tensor>& gradients,
              const Operand& rate_factor = 1);

  double learning_rate = 0, momentum = 0, weight_decay = 0;
  std::vector<Tensor> velocities;
};
ISOTRACE_STRUCT(Sgd, learning_rate, momentum, weight_decay, velocities);

struct AdamW {
  template <typename Model>
  static AdamW For(const Model& model, double learning_rate, double weight_decay = 1e-2) {
    const std::vector<Tensor> weights = Flatten(model).leaves;
    return {learning_rate, weight_decay, zeros({}), internal::ZerosLike(weights),
            internal::ZerosLike(weights)};
  }

  template <typename Model>
  Model Step(const Model& model, const Model& gradients, const Operand& rate_factor = 1) {
    return internal::StepTree(*this, model, gradients, rate_factor);
  }
  void Update(std::vector<Tensor>& weights, const std::vector<Tensor>& gradients,
              const Operand& rate_factor = 1);

  double learning_rate = 0, weight_decay = 0;
  Tensor steps;
  // For each weight, the running means of its gradient and of the gradient's square.
  std::vector<Tensor> means, squares;
  double beta1 = 0.9, beta2 = 0.999, eps = 1e-8;
};
ISOTRACE_STRUCT(AdamW, learning_rate, weight_decay, steps, means, squares, beta1, beta2, eps);

// The gradients, scaled down if their norm as one vector exceeds `max_norm`.
template <typename Model>
Model ClipByNorm(const Model& gradients, double max_norm) {
  FlatTree flat = Flatten(gradients);
  return Unflatten(flat.spec, internal::ClipLeaves(std::move(flat.leaves), max_norm), gradients);
}

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPTIMIZERS_H_
