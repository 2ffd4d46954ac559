#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "isotrace/examples/models/adamw.h"
#include "isotrace/examples/models/transformer.h"

namespace isotrace::examples {
namespace {

// The figures are from torch.optim.AdamW in PyTorch 2.14, minimising sum(x^3).
TEST(AdamW, MatchesPyTorch) {
  Tensor x = Tensor::FromVector<float>({1, -2, 0.5});
  AdamW optimiser = AdamW::For(x, /*learning_rate=*/0.1, /*weight_decay=*/0.2);
  for (int i = 0; i < 5; ++i) x = optimiser.Step(x, 3 * x * x);
  EXPECT_THAT(x.ToVector<float>(), testing::Pointwise(testing::FloatNear(1e-6),
                                                      {0.44918704f, -2.28998184f, 0.03789600f}));
}

TEST(Transformer, SeesNoLaterToken) {
  const Transformer model = Transformer::Create(
      {.vocabulary = 10, .max_length = 5, .blocks = 2, .heads = 2, .width = 8}, InitialWeight);
  const Tensor logits = model(Tensor::FromVector<int64_t>({1, 2, 3, 4, 1, 2, 9, 4}, {2, 4}));
  const Tensor changed = any(select(logits, 0, 0) != select(logits, 0, 1), 1);
  EXPECT_THAT(changed.ToVector<bool>(), testing::ElementsAre(false, false, true, true));
}

}  // namespace
}  // namespace isotrace::examples
