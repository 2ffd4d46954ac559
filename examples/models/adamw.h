// The AdamW optimiser as a value, so that a compiled step can take it and return the next.
#ifndef ISOTRACE_EXAMPLES_MODELS_ADAMW_H_
#define ISOTRACE_EXAMPLES_MODELS_ADAMW_H_

#include <utility>
#include <vector>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/tree.h"

namespace isotrace::examples {

struct AdamW {
  // `Model` is any tree of tensors.
  template <typename Model>
  static AdamW For(const Model& model, double learning_rate, double weight_decay = 1e-2) {
    AdamW optimiser = {learning_rate, weight_decay, zeros({})};
    for (const Tensor& weight : Flatten(model).leaves) {
      optimiser.means.push_back(zeros_like(weight));
      optimiser.squares.push_back(zeros_like(weight));
    }
    return optimiser;
  }

  // Advances the optimiser, and returns the updated model.
  template <typename Model>
  Model Step(const Model& model, const Model& gradients) {
    FlatTree flat = Flatten(model);
    Update(flat.leaves, Flatten(gradients).leaves);
    return Unflatten<Model>(flat.spec, std::move(flat.leaves));
  }

  void Update(std::vector<Tensor>& weights, const std::vector<Tensor>& gradients);

  double learning_rate = 0, weight_decay = 0;
  // A tensor, since Jit traces again whenever a plain number changes.
  Tensor steps;
  // For each weight, the running means of its gradient and of the gradient's square.
  std::vector<Tensor> means, squares;
};
ISOTRACE_STRUCT(AdamW, learning_rate, weight_decay, steps, means, squares);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_ADAMW_H_
