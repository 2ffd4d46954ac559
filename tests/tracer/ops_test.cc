// Tensors and the composite ops, against values worked out by hand.
#include <cmath>
#include <limits>

#include "isotrace/tests/support/tensors.h"

namespace isotrace {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity(),
                kNan = std::numeric_limits<float>::quiet_NaN();

Tensor Bools(const std::vector<bool>& values) { return Tensor::FromVector(values); }
Tensor Matrix() { return Floats({1, 2, 3, 4, 5, 6}, {2, 3}); }

TEST(Tensors, AreImmutableValues) {
  Tensor x = Floats({1, 2});
  const Tensor copy = x;
  x += 1;
  EXPECT_EQ(copy.ToString() + " " + x.ToString(), "f32[2] {1, 2} f32[2] {2, 3}");
  EXPECT_TRUE(x.IsSoleOwner());
  const Tensor shared = reshape(x, {2, 1});
  EXPECT_FALSE(x.IsSoleOwner());
  EXPECT_EQ(to(Floats({-1.5}), DType::kFloat16).item<double>(), -1.5);
}

TEST(Tensors, RefuseBadUse) {
  EXPECT_FAILS(Floats({1, 2, 3}, {2, 2}), "3 values do not fill the shape [2, 2]");
  EXPECT_FAILS(Floats({}, {-1, 0}), "negative size");
  EXPECT_FAILS(Matrix().ToVector<double>(), "cannot read f32[2, 3] as f64");
  EXPECT_FAILS(Matrix().item<float>(), "exactly one element");
  EXPECT_FAILS(Matrix().size(2), "dimension 2 is out of range for rank 2");
  EXPECT_FAILS(Tensor().ToVector<float>(), "undefined");
  EXPECT_FAILS(sin(Tensor()), "'self' is an undefined tensor");
  EXPECT_FAILS(sin(Tensor::Fake(DType::kFloat32, {2})).ToVector<float>(), "no data");
  EXPECT_FAILS(ones({int64_t{1} << 40, int64_t{1} << 40}), "too many bytes");
  EXPECT_FAILS(ones({int64_t{1} << 59}), "too many bytes");
  EXPECT_FAILS(Matrix() + Floats({1, 2}), "add(f32[2, 3], f32[2]): sizes 3 and 2 do not broadcast");
}

TEST(Ops, PromoteLikeATen) {
  const Tensor i8 = to(Ints({1}), DType::kInt8), half = to(Floats({1}), DType::kFloat16);
  EXPECT_EQ((i8 + 300).dtype(), DType::kInt8);
  EXPECT_EQ((i8 + Ints({1}, {})).dtype(), DType::kInt8);
  EXPECT_EQ((i8 + Ints({1})).dtype(), DType::kInt64);
  EXPECT_EQ((i8 * 0.5).dtype(), DType::kFloat32);
  EXPECT_EQ((i8 / i8).dtype(), DType::kFloat32);
  EXPECT_EQ((i8 * ones({}, DType::kFloat64)).dtype(), DType::kFloat64);
  EXPECT_EQ((half * ones({}, DType::kFloat64)).dtype(), DType::kFloat16);
  EXPECT_EQ((Bools({true}) + 1).dtype(), DType::kInt64);
  EXPECT_EQ(sum(i8).dtype(), DType::kInt64);
}

TEST(Ops, Pointwise) {
  const Tensor x = Floats({-2, 0, 3, kNan, -kInf});
  EXPECT_TRUE(Near(relu(x), Floats({0, 0, 3, kNan, 0})));
  EXPECT_TRUE(Near(leaky_relu(x, 0.5), Floats({-1, 0, 3, kNan, -kInf})));
  EXPECT_TRUE(Near(clamp(x, -1, 1), Floats({-1, 0, 1, kNan, -1})));
  EXPECT_TRUE(Near(clamp(Floats({1, 1}), {}, Floats({0, kNan})), Floats({0, kNan})));
  EXPECT_TRUE(Near(masked_fill(x, isnan(x) || isinf(x), 7), Floats({-2, 0, 3, 7, 7})));
  EXPECT_TRUE(Near(reciprocal(square(Ints({2}))), Floats({0.25})));
  EXPECT_TRUE(Near(silu(Floats({1})), Floats({0.7310586})));
  EXPECT_TRUE(Near(gelu(Floats({1, -2})), Floats({0.8413447, -0.0455003})));
  EXPECT_TRUE(Near(gelu(Floats({1}), "tanh"), Floats({0.8411920})));
}

TEST(Ops, Reductions) {
  EXPECT_TRUE(Near(mean(Matrix(), {}), Floats({3.5}, {})));
  EXPECT_TRUE(Near(var(Matrix(), 1, 1, true), Floats({1, 1}, {2, 1})));
  EXPECT_TRUE(
      Near(logsumexp(Floats({1000, 1000, -kInf, -kInf}, {2, 2}), 1), Floats({1000.693147, -kInf})));
  EXPECT_TRUE(Near({any(Matrix() > 3, 1), all(Matrix() > 1, 0)},
                   {Bools({false, true}), Bools({false, true, true})}));
  EXPECT_TRUE(Near({sum_to_size(Matrix(), {3}), sum_to_size(Matrix(), {2, 1})},
                   {Floats({5, 7, 9}), Floats({6, 15}, {2, 1})}));
  EXPECT_TRUE(
      Near({matmul(Matrix(), ones({3})), matmul(ones({2}), Matrix()), matmul(ones({3}), ones({3}))},
           {Floats({6, 15}), Floats({5, 7, 9}), Floats({3}, {})}));
  EXPECT_FAILS(amax(zeros({0, 2}), 0), "dimension 0 is empty");
  EXPECT_FAILS(sum(Matrix(), {0, -2}), "given twice");
}

TEST(Ops, Movement) {
  EXPECT_EQ(unflatten(flatten(zeros({0, 2, 3}), 1), -1, {3, -1}).shape(), Shape({0, 3, 2}));
  EXPECT_EQ(squeeze(squeeze(unsqueeze(view(Matrix(), {-1}), -1), 0), 1).shape(), Shape{6});
  EXPECT_TRUE(Near(transpose(Matrix(), 0, -1), Floats({1, 4, 2, 5, 3, 6}, {3, 2})));
  EXPECT_TRUE(
      Near({select(Matrix(), 1, -1), narrow(arange(5), 0, -3, 2), slice(arange(5), 0, -9, 9, 3)},
           {Floats({3, 6}), Ints({2, 3}), Ints({0, 3})}));
  EXPECT_TRUE(Near(stack(chunk(arange(4), 2), 1), Ints({0, 2, 1, 3}, {2, 2})));
  EXPECT_TRUE(Near(constant_pad_nd(Matrix(), {-1, 1, 1, 0}, 9),
                   Floats({9, 9, 9, 2, 3, 9, 5, 6, 9}, {3, 3})));
  EXPECT_TRUE(Near({tril(Matrix()), triu(Matrix(), 1)},
                   {Floats({1, 0, 0, 4, 5, 0}, {2, 3}), Floats({0, 2, 3, 0, 0, 6}, {2, 3})}));
  EXPECT_TRUE(Near({eye(2), arange(5, 0, -2), arange(1, 6, 2)},
                   {Floats({1, 0, 0, 1}, {2, 2}), Ints({5, 3, 1}), Ints({1, 3, 5})}));
  EXPECT_FAILS(select(Matrix(), 0, 2), "position 2 do not lie within size 2");
  EXPECT_FAILS(reshape(Matrix(), {4, -1}), "6 elements do not fill the shape [4, -1]");
}

TEST(Ops, Indexing) {
  EXPECT_TRUE(
      Near(embedding(Matrix(), Ints({1, 0}, {1, 2})), Floats({4, 5, 6, 1, 2, 3}, {1, 2, 3})));
  EXPECT_TRUE(Near(one_hot(Ints({2, 0}), 3), Ints({0, 0, 1, 1, 0, 0}, {2, 3})));
  EXPECT_TRUE(Near(nonzero(Matrix() % 3 == 0), Ints({0, 2, 1, 2}, {2, 2})));
  EXPECT_TRUE(Near(masked_select(Matrix(), Bools({true, false, true})), Floats({1, 3, 4, 6})));
  EXPECT_FAILS(embedding(Matrix(), Ints({17})), "17");
  EXPECT_FAILS(one_hot(Ints({3}), 3), "3");
}

TEST(Ops, Layers) {
  const float third = std::log(3.0F), z = std::sqrt(1.5F);
  EXPECT_TRUE(Near(softmax(Floats({0, third, -kInf, -kInf}, {2, 2}), -1),
                   Floats({0.25, 0.75, kNan, kNan}, {2, 2})));
  EXPECT_TRUE(Near(cross_entropy(Floats({0, third, 0, 0}, {2, 2}), Ints({0, 1})),
                   Floats({1.5F * std::log(2.0F)}, {})));
  EXPECT_TRUE(Near(mse_loss(Floats({1, 2}), Floats({0, 5})), Floats({5}, {})));
  EXPECT_TRUE(Near(linear(Floats({1, 0, -1}), Matrix(), Floats({10, 20})), Floats({8, 18})));
  EXPECT_TRUE(Near(layer_norm(Floats({1, 2, 3}), {3}, Floats({1, 1, 2}), ones({3}), 0),
                   Floats({1 - z, 1, 1 + 2 * z})));
  EXPECT_TRUE(Near(rms_norm(Floats({1, -7}), {2}, Floats({5, 1}), 0), Floats({1, -1.4})));

  const Tensor image = reshape(arange(16, DType::kFloat32), {1, 4, 4});
  EXPECT_TRUE(
      Near(conv2d(image, ones({1, 1, 2, 2}), Floats({1}), 2), Floats({11, 19, 43, 51}, {1, 2, 2})));
  EXPECT_TRUE(Near(conv1d(Floats({1, 2, 3}, {1, 1, 3}), ones({1, 1, 2}), {}, 1, 1, 2),
                   Floats({2, 4, 2}, {1, 1, 3})));
  EXPECT_TRUE(Near(max_pool2d(image, 2), Floats({5, 7, 13, 15}, {1, 2, 2})));
  EXPECT_TRUE(Near(avg_pool2d(image, {4, 2}), Floats({6.5, 8.5}, {1, 1, 2})));
}

TEST(Ops, Attention) {
  const Tensor query = Floats({0, std::log(3.0F)}, {2, 1}), key = Floats({0, 1}, {2, 1}),
               value = Floats({4, 8}, {2, 1});
  const auto attend = [&](const Tensor& mask, bool causal) {
    return flatten(scaled_dot_product_attention(query, key, value, mask, causal));
  };
  EXPECT_TRUE(Near(attend({}, false), Floats({6, 7})));
  EXPECT_TRUE(Near(attend({}, true), Floats({4, 7})));
  EXPECT_TRUE(
      Near(attend(reshape(Bools({false, false, false, true}), {2, 2}), false), Floats({0, 8})));
  EXPECT_TRUE(Near(attend(Floats({-kInf, 0}), true), Floats({0, 8})));
}

TEST(Ops, RandomNumbersHaveTheirDistributions) {
  constexpr int kCount = 40'000;  // The tolerances are about five standard errors.
  manual_seed(11);
  const auto moments = [](const Tensor& x) { return stack({mean(x), var(x)}); };
  EXPECT_TRUE(Near(moments(rand({kCount})), Floats({0.5, 1.0 / 12}), 0.005));
  EXPECT_TRUE(Near(moments(randn({kCount})), Floats({0, 1}), 0.025));
  EXPECT_TRUE(Near(moments(dropout(ones({kCount}), 0.2)), Floats({1, 0.25}), 0.008));
  const Tensor dice = randint(-2, 4, {1000});
  EXPECT_TRUE(Near(stack({amin(dice), amax(dice)}), Ints({-2, 3})));
  EXPECT_TRUE(
      Near({dropout(ones({9}), 1), dropout(ones({9}), 0.5, false)}, {zeros({9}), ones({9})}));
  EXPECT_FAILS(dropout(ones({1}), 1.5), "p must be in [0, 1]");

  Generator own(11);
  const uint64_t drawn = Generator::Current().counter();
  const Tensor from_own = (GeneratorScope(own), rand({4}));
  EXPECT_EQ(Generator::Current().counter(), drawn);
  manual_seed(11);
  EXPECT_TRUE(Near(rand({4}), from_own, 0));
}

TEST(Ops, AccumulateHalfPrecisionInFloat) {
  constexpr DType kHalf = DType::kFloat16;
  const auto half = [](const std::vector<float>& values) { return to(Floats(values), kHalf); };
  const Tensor many = ones({1 << 16}, kHalf);
  EXPECT_TRUE(Near(mean(many, 0, true), half({1})));
  EXPECT_TRUE(Near(amax(softmax(many, 0), 0, true) * 4096, half({0.0625})));
  EXPECT_TRUE(Near(amax(log_softmax(many, 0), 0, true), half({-11.0904}), 1e-3));
  EXPECT_TRUE(Near(logsumexp(many, 0, true), half({12.0904}), 1e-3));
  EXPECT_TRUE(Near(var(half({-200, 200}), 0, 0, true), half({40'000})));
  EXPECT_TRUE(Near(rms_norm(half({300, -300}), {2}), half({1, -1})));
  EXPECT_TRUE(Near(layer_norm(half({600, 1200}), {2}), half({-1, 1})));
}

TEST(Ops, KeepLargeIntegersExact) {
  EXPECT_TRUE(Near(masked_fill(Ints({16'777'217, 5}), Bools({false, true}), 2.0),
                   Ints({16'777'217, 2}), 0));
  EXPECT_TRUE(
      Near(slice(Ints({1, 2, 3}), 0, 1, {}, std::numeric_limits<int64_t>::max()), Ints({2})));
}

}  // namespace
}  // namespace isotrace
