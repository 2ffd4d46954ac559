// Gradients compile to the reference kernels' numbers, in few passes over memory.
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

ListFunction GradientOf(const std::function<Tensor(const List&)>& loss) { return Grad(loss); }

TEST(TrainingTest, GradientsOfAConvolutionalNetworkAgree) {
  const auto loss = [](const List& in) {
    const Tensor x = max_pool2d(relu(conv2d(in[0], in[1], in[2], 1, 1)), 2);
    const Tensor logits = linear(flatten(avg_pool2d(x, 2), 1), in[3] / 32);
    return cross_entropy(logits, arange(3)) * 64;
  };
  EXPECT_TRUE(BothPathsAgree(
      GradientOf(loss),
      {Random({3, 3, 8, 8}), Random({20, 3, 3, 3}), Random({20}), Random({5, 80})}, 1e-5));
}

TEST(TrainingTest, GradientsOfATransformerBlockAgree) {
  const auto loss = [](const List& in) {
    const Tensor x = embedding(in[0], reshape(remainder(arange(40) * 3, 11), {2, 20}));
    List heads = chunk(linear(layer_norm(x, {24}, in[1], in[1]), in[2] / 8), 3, -1);
    for (Tensor& part : heads) part = transpose(unflatten(part, 2, {2, 12}), 1, 2);
    const Tensor attended = scaled_dot_product_attention(heads[0], heads[1], heads[2], {}, true);
    return sum(gelu(x + flatten(transpose(attended, 1, 2), 2)));
  };
  EXPECT_TRUE(
      BothPathsAgree(GradientOf(loss), {Random({11, 24}), Random({24}), Random({72, 24})}, 1e-5));
}

TEST(TrainingTest, AnAdamUpdateIsOneKernel) {
  const auto update = [](const List& in) -> List {
    const Tensor first = in[1] * 0.9 + in[3] * 0.1;
    const Tensor second = square(in[2]) * 0.99 + square(in[3]) * 0.01;
    return {in[0] * 0.999 - first * 0.01 / (sqrt(second) + 1e-8), first, second};
  };
  const List inputs = {Random({70, 33}), Random({70, 33}), Random({70, 33}), Random({70, 33})};
  EXPECT_TRUE(BothPathsAgree(update, inputs));
  EXPECT_EQ(KernelsOf(CompileList(update, inputs), inputs), "simd:fused");
}

}  // namespace
}  // namespace isotrace
