// Optimisers, and what checkpoints do to a compiled gradient.
#include <cmath>
#include <vector>

#include "gtest/gtest.h"
#include "isotrace/tests/runtime/compare.h"
#include "isotrace/tests/support/tensors.h"
#include "isotrace/tracer/control_flow.h"
#include "isotrace/tracer/optimizers.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

using T = const Tensor&;

TEST(Optimizers, SgdAddsTheDecayToTheGradientAndThatToTheVelocity) {
  List model = {Floats({1}), Ints({7})};
  Sgd sgd = Sgd::For(model, 0.1, 0.5, 1);
  model = sgd.Step(model, {Floats({2}), Ints({0})});
  EXPECT_TRUE(Near(model, {Floats({0.7}), Ints({7})}));
  // The velocity is now 0.5 * 3 + 2 + 0.7, and the rate is halved.
  EXPECT_TRUE(Near(sgd.Step(model, {Floats({2}), Ints({0})}, full({}, 0.5))[0], Floats({0.49})));
  EXPECT_FAILS(sgd.Step(List{model[0]}, {model[0]}), "made for 2 tensors");
}

TEST(Optimizers, AFactorScalesAdamWsRateAndWithItTheDecay) {
  const Tensor x = Floats({1, -2}), gradient = Floats({3, 0.5});
  const Tensor expected = AdamW::For(x, 0.05, 0.2).Step(x, gradient);
  EXPECT_TRUE(Near(expected, Floats({0.94, -2.03})));
  EXPECT_TRUE(Near(AdamW::For(x, 0.1, 0.2).Step(x, gradient, full({}, 0.5)), expected));
}

TEST(Optimizers, ClippingScalesAllByOneFactorAndOnlyDown) {
  const List gradients = {Floats({3}), Floats({0, 4})};
  EXPECT_TRUE(Near(ClipByNorm(gradients, 1), {Floats({0.6}), Floats({0, 0.8})}));
  EXPECT_TRUE(Near(ClipByNorm(gradients, 6), gradients, 0));
}

TEST(Checkpoint, HalvesTheArenaOfACompiledGradientAndOfABatchOfThem) {
  const List inputs = {Random({32, 32}) / 8, Random({2, 512, 32})};
  for (const bool batched : {false, true}) {
    const auto compiled = [&](bool checkpoints) {
      const auto loss = [&](T w, T given) {
        const auto block = [&](Tensor x) {
          for (int i = 0; i < 6; ++i) x = gelu(matmul(x, w));
          return x;
        };
        Tensor x = given;
        for (int i = 0; i < 12; ++i) x += checkpoints ? Checkpoint(block)(x) : block(x);
        return mean(x);
      };
      return CompileList(
          [&](const List& in) {
            return List{batched ? Vmap(Grad(loss), {.in = {kShared, 0}})(in[0], in[1])
                                : Grad(loss)(in[0], in[1])};
          },
          inputs);
    };
    const Executable with = compiled(true), without = compiled(false);
    EXPECT_TRUE(Agree(RunOrThrow(with, inputs), RunOrThrow(without, inputs), 1e-4));
    EXPECT_LT(2 * with.statistics().arena_bytes, without.statistics().arena_bytes);
  }
}

TEST(Checkpoint, MayReadASizeFromData) {
  const auto positive_squares =
      Checkpoint([](T x) { return sum(square(masked_select(x, x > 0))); });
  const auto gradient = [&](const List& x) { return List{Grad(positive_squares)(x[0])}; };
  const List x = {Floats({1, -2, 3})};
  EXPECT_TRUE(Near(gradient(x), {Floats({2, 0, 6})}));
  EXPECT_TRUE(BothPathsAgree(gradient, x));
}

}  // namespace
}  // namespace isotrace
