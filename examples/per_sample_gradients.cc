// The gradient of each example's own loss, as differentially private training needs: Vmap of Grad
// gets them all from batched ops, with no loop.
#include <iostream>
#include <vector>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms.h"

namespace {

using namespace isotrace;

struct Mlp {
  Tensor hidden, bias, head;
};
ISOTRACE_STRUCT(Mlp, hidden, bias, head);

// Written for one example.
Tensor Loss(const Mlp& mlp, const Tensor& features, const Tensor& label) {
  return cross_entropy(linear(gelu(linear(features, mlp.hidden, mlp.bias)), mlp.head), label);
}

// Over all the parameters.
Tensor Norm(const Mlp& gradient) {
  Tensor total = zeros({});
  for (const Tensor& part : Flatten(gradient).leaves) total += sum(square(part));
  return sqrt(total);
}

}  // namespace

int main() {
  constexpr int kBatch = 6, kFeatures = 8, kHidden = 32, kClasses = 3;
  manual_seed(1);
  const Mlp mlp = {randn({kHidden, kFeatures}) * 0.3, zeros({kHidden}),
                   randn({kClasses, kHidden}) * 0.3};
  const Tensor features = randn({kBatch, kFeatures}), labels = randint(0, kClasses, {kBatch});

  const Mlp gradients = Vmap(Grad(Loss), {.in = {kShared, 0, 0}})(mlp, features, labels);
  std::cout << "weight " << mlp.hidden.type() << ", gradients " << gradients.hidden.type() << "\n";

  const std::vector<float> norms = Vmap(Norm)(gradients).ToVector<float>();
  std::cout << "example\tnorm\tnorm of Grad on that example alone\n";
  for (int i = 0; i < kBatch; ++i) {
    const Mlp alone = Grad(Loss)(mlp, select(features, 0, i), select(labels, 0, i));
    std::cout << i << "\t" << norms[i] << "\t" << Norm(alone).item<float>() << "\n";
  }
}
