#include "isotrace/tracer/optimizers.h"

#include <cmath>

#include "isotrace/ir/error.h"

namespace isotrace {
namespace {

bool IsTrained(const Tensor& x) { return x.type().is_tensor() && IsFloating(x.dtype()); }

// In 16 bits, a small step would be lost to rounding before it reached the weight.
DType StateType(const Tensor& x) { return PromoteTypes(x.dtype(), DType::kFloat32); }
Tensor Wide(const Tensor& x) { return to(x, StateType(x)); }

void CheckCounts(size_t weights, size_t gradients, size_t states) {
  if (gradients != weights || states != weights) {
    Fail("the optimiser was made for ", states, " tensors, but is given ", weights, " weights and ",
         gradients, " gradients");
  }
}

// A number stays one, and so adds no op.
Operand Scaled(const Tensor& factor, double rate) {
  return factor.type().is_number() ? Operand(factor.type().number().ToDouble() * rate)
                                   : Operand(factor * rate);
}

}  // namespace

std::vector<Tensor> internal::ZerosLike(const std::vector<Tensor>& weights) {
  std::vector<Tensor> states;
  states.reserve(weights.size());
  for (const Tensor& x : weights)
    states.push_back(IsTrained(x) ? zeros(x.shape(), StateType(x)) : Tensor());
  return states;
}

std::vector<Tensor> internal::ClipLeaves(std::vector<Tensor> gradients, double max_norm) {
  if (!(max_norm > 0)) Fail("max_norm must be positive, not ", max_norm);
  Tensor total = zeros({});
  for (const Tensor& x : gradients) {
    if (IsTrained(x)) total += sum(square(Wide(x)));
  }
  const Tensor factor = minimum(max_norm / (sqrt(total) + 1e-6), 1);
  for (Tensor& x : gradients) {
    if (IsTrained(x)) x = to(x * factor, x.dtype());
  }
  return gradients;
}

void Sgd::Update(std::vector<Tensor>& weights, const std::vector<Tensor>& gradients,
                 const Operand& rate_factor) {
  if (momentum != 0 && velocities.empty()) velocities = internal::ZerosLike(weights);
  CheckCounts(weights.size(), gradients.size(), momentum == 0 ? weights.size() : velocities.size());
  const Operand rate = Scaled(rate_factor, learning_rate);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!IsTrained(weights[i])) continue;
    const Tensor weight = Wide(weights[i]);
    Tensor step = Wide(gradients[i]);
    if (weight_decay != 0) step += weight_decay * weight;
    if (momentum != 0) step = velocities[i] = momentum * velocities[i] + step;
    weights[i] = to(weight - rate * step, weights[i].dtype());
  }
}

void AdamW::Update(std::vector<Tensor>& weights, const std::vector<Tensor>& gradients,
                   const Operand& rate_factor) {
  CheckCounts(weights.size(), gradients.size(), means.size());
  steps += 1;
  // The means start at zero, and so fall short by the factor 1 - beta^steps.
  const auto shortfall = [&](double beta) { return -expm1(steps * std::log(beta)); };
  const Tensor step_size = Scaled(rate_factor, learning_rate) / shortfall(beta1);
  const Tensor correction = rsqrt(shortfall(beta2));
  const Operand decay = Scaled(rate_factor, learning_rate * weight_decay);
  const Operand kept =
      decay.type().is_number() ? Operand(1 - decay.type().number().ToDouble()) : Operand(1 - decay);
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!IsTrained(weights[i])) continue;
    const Tensor gradient = Wide(gradients[i]);
    means[i] = beta1 * means[i] + (1 - beta1) * gradient;
    squares[i] = beta2 * squares[i] + (1 - beta2) * square(gradient);
    weights[i] =
        to(Wide(weights[i]) * kept - step_size * means[i] / (sqrt(squares[i]) * correction + eps),
           weights[i].dtype());
  }
}

}  // namespace isotrace
