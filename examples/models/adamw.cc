#include "isotrace/examples/models/adamw.h"

#include <cmath>
#include <cstddef>

namespace isotrace::examples {

void AdamW::Update(std::vector<Tensor>& weights, const std::vector<Tensor>& gradients) {
  constexpr double kBeta1 = 0.9, kBeta2 = 0.999, kEpsilon = 1e-8;

  steps += 1;
  // The means start at zero, and so fall short by the factor 1 - beta^steps.
  const auto shortfall = [&](double beta) { return -expm1(steps * std::log(beta)); };
  const Tensor step_size = learning_rate / shortfall(kBeta1);
  const Tensor correction = rsqrt(shortfall(kBeta2));

  for (size_t i = 0; i < weights.size(); ++i) {
    means[i] = kBeta1 * means[i] + (1 - kBeta1) * gradients[i];
    squares[i] = kBeta2 * squares[i] + (1 - kBeta2) * square(gradients[i]);
    weights[i] = weights[i] * (1 - learning_rate * weight_decay) -
                 step_size * means[i] / (sqrt(squares[i]) * correction + kEpsilon);
  }
}

}  // namespace isotrace::examples
