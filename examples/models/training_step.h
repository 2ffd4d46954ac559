// One step of training, as a pure function that Jit can compile whole.
#ifndef ISOTRACE_EXAMPLES_MODELS_TRAINING_STEP_H_
#define ISOTRACE_EXAMPLES_MODELS_TRAINING_STEP_H_

#include <tuple>
#include <utility>

#include "isotrace/distributed/data_parallel.h"
#include "isotrace/examples/models/adamw.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace::examples {

// The next model, the next optimiser, and the loss before the step. A `Model` is a registered
// struct that, called on `inputs`, gives the logits of each of `targets` along its last dimension.
// Under mpirun each rank passes its own share of the batch.
template <typename Model>
std::tuple<Model, AdamW, Tensor> TrainingStep(const Model& model, AdamW optimiser,
                                              const Tensor& inputs, const Tensor& targets) {
  const auto loss_of = [&](const Model& candidate) {
    return cross_entropy(flatten(candidate(inputs), 0, -2), flatten(targets));
  };
  const auto [loss, gradients] = DataParallel(ValueAndGrad(loss_of))(model);
  Model next = optimiser.Step(model, gradients);
  return {std::move(next), std::move(optimiser), loss};
}

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_TRAINING_STEP_H_
