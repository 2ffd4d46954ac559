// Activations, normalisation, embeddings, attention, recurrent layers, losses and dropout.
#include "isotrace/tests/tracer/nn/checks.h"
#include "isotrace/tracer/transforms.h"

namespace isotrace {
namespace {

TEST(Activations, MatchAtKinksInfinitiesAndNan) {
  const Tensor x = Floats({-kInf, -3, -0.5, 0, 0.5, 4, 100, kInf, kNan});
  EXPECT_TRUE(Matches(relu6(x), Floats({0, 0, 0, 0, 0.5, 4, 6, 6, kNan})));
  EXPECT_TRUE(
      Matches(hardtanh(x, -2, 0.25), Floats({-2, -2, -0.5, 0, 0.25, 0.25, 0.25, 0.25, kNan})));
  EXPECT_TRUE(Matches(hardsigmoid(x), Floats({0, 0, 0.416667, 0.5, 0.583333, 1, 1, 1, kNan})));
  EXPECT_TRUE(Matches(hardswish(x), Floats({kNan, 0, -0.208333, 0, 0.291667, 4, 100, kInf, kNan})));
  EXPECT_TRUE(Matches(hardshrink(x), Floats({-kInf, -3, 0, 0, 0, 4, 100, kInf, kNan})));
  EXPECT_TRUE(Matches(softshrink(x, 1), Floats({-kInf, -2, 0, 0, 0, 3, 99, kInf, kNan})));
  EXPECT_TRUE(Matches(threshold(x, 0.5, 9), Floats({9, 9, 9, 9, 9, 4, 100, kInf, kNan})));
  EXPECT_TRUE(
      Matches(elu(x, 2, 3, 0.5), Floats({-6, -4.66122, -1.32719, 0, 1.5, 12, 300, kInf, kNan})));
  EXPECT_TRUE(Matches(celu(x, 2), Floats({-2, -1.55374, -0.442398, 0, 0.5, 4, 100, kInf, kNan})));
  EXPECT_TRUE(Matches(
      selu(x), Floats({-1.7581, -1.67057, -0.691758, 0, 0.525351, 4.2028, 105.07, kInf, kNan})));
  EXPECT_TRUE(Matches(softplus(x, 2, 5),
                      Floats({0, 0.001238, 0.156631, 0.346574, 0.656631, 4, 100, kInf, kNan})));
  EXPECT_TRUE(Matches(mish(x),
                      Floats({kNan, -0.145647, -0.220744, 0, 0.375245, 3.99741, 100, kInf, kNan})));
  EXPECT_TRUE(Matches(log_sigmoid(x), Floats({-kInf, -3.04859, -0.974077, -0.693147, -0.474077,
                                              -0.01815, 0, 0, kNan})));
  EXPECT_TRUE(
      Matches(prelu(Wave({1, 2, 3}), Floats({2, 3})),
              Floats({-0.558831, 0.988168, 0.024776, -2.98366, 0.23151, 0.934895}, {1, 2, 3})));
  EXPECT_TRUE(
      Matches(glu(Wave({4, 2}), 0), Floats({0.68014, -0.089465, -0.324743, 0.358228}, {2, 2})));
}

TEST(Activations, KeepIntegersOrRefuseThem) {
  EXPECT_TRUE(Near(hardtanh(Ints({-5, 0, 5}), -1.5, 2.5), Ints({-1, 0, 2})));
  EXPECT_TRUE(Near(threshold(Ints({1, 2}), 1.5, 7.9), Ints({7, 2})));
  EXPECT_FAILS(elu(Ints({1})), "elu", "floating");
  EXPECT_FAILS(glu(ones({3})), "cannot halve the size 3");
  EXPECT_FAILS(prelu(ones({1, 3}), ones({2})), "slopes and channels");
}

TEST(Activations, HaveFiniteDerivativesWhereExpOverflows) {
  const auto total = [](const Tensor& x) {
    return sum(elu(x) + softplus(x) + mish(x) + log_sigmoid(x));
  };
  EXPECT_TRUE(Matches(Grad(total)(Floats({-200, 200})), Floats({1, 3})));
}

TEST(Normalization, Values) {
  const Tensor x = Wave({2, 2, 2}), weight = Floats({2, -1}), bias = Floats({0.5, 3});
  EXPECT_TRUE(
      Matches(batch_norm(x, weight, bias, weight, bias, 0.1),
              Floats({-2.10947, -5.36566, 2.95418, 2.14314, -2.62872, -6.5018, 2.77556, 1.93925},
                     {2, 2, 2})));
  EXPECT_TRUE(Matches(
      group_norm(x, 1, {}, bias),
      Floats({1.74974, 0.022777, 1.636, 3.59148, 1.44468, -0.569806, 2.07383, 4.0513}, {2, 2, 2})));
  EXPECT_TRUE(
      Matches(instance_norm(Wave({1, 2, 3}), weight),
              Floats({-1.93931, 2.75266, -0.813346, 1.31929, -0.218526, -1.10076}, {1, 2, 3})));
  EXPECT_TRUE(Matches(weight_norm(Wave({2, 2}), reshape(weight, {1, 2}), 1),
                      Floats({-1.28827, 0.865236, 1.52983, -0.501366}, {2, 2})));

  const auto [y, centre, rstd] = native_batch_norm(x, weight, bias);
  EXPECT_TRUE(MatchAll(
      {y, centre, rstd},
      {Floats({2.72405, -0.822537, 4.18518, 2.26712, 2.15849, -2.06, 3.76275, 1.78494}, {2, 2, 2}),
       Floats({0.198516, -0.036964}), Floats({1.40613, 1.34319})}));
  const RunningStatistics batch = batch_norm_update_stats(x, weight, bias, 0.25),
                          instance = instance_norm_update_stats(x, weight, bias, 0.25);
  EXPECT_TRUE(MatchAll({batch.mean, batch.var, instance.mean, instance.var},
                       {Floats({1.54963, -0.759241}), Floats({0.543586, 2.43476}),
                        Floats({1.54963, -0.759241}), Floats({0.615033, 2.51296})}));

  EXPECT_EQ(layer_norm(to(x, DType::kBFloat16), {2}, weight).dtype(), DType::kBFloat16);
  EXPECT_EQ(group_norm(ones({0, 4, 3}), 2).type().ToString(), "f32[0, 4, 3]");
  EXPECT_FAILS(group_norm(x, 3), "2 channels do not divide into 3 groups");
  EXPECT_FAILS(batch_norm(x, {}, {}, ones({3}), ones({3})), "the channels differ");
}

TEST(Normalization, BackwardOpsAreTheDerivatives) {
  const Tensor x = Sample({2, 4, 3}), grad = Sample({2, 4, 3}, 1);
  const auto expect = [&](const LayerGradients& given, const Tensor& weight, const auto& layer) {
    const auto total = [&](const std::vector<Tensor>& in) { return sum(layer(in) * grad); };
    EXPECT_TRUE(MatchAll({given.input, given.weight, given.bias},
                         Grad(total)(std::vector{x, weight, weight})));
  };
  const Tensor per_element = Sample({4, 3}, 2), per_channel = Sample({4}, 3);
  const Normalized layer = native_layer_norm(x, {4, 3}), group = native_group_norm(x, 2);
  expect(native_layer_norm_backward(grad, x, {4, 3}, layer.mean, layer.rstd, per_element),
         per_element,
         [](const std::vector<Tensor>& in) { return layer_norm(in[0], {4, 3}, in[1], in[2]); });
  expect(native_group_norm_backward(grad, x, group.mean, group.rstd, per_channel), per_channel,
         [](const std::vector<Tensor>& in) { return group_norm(in[0], 2, in[1], in[2]); });
}

TEST(Embeddings, Bags) {
  const Tensor table = Wave({4, 2}), ids = Ints({3, 1, 1, 0, 2}), offsets = Ints({0, 3, 3});
  EXPECT_TRUE(Matches(embedding_bag(table, ids, offsets, "sum", Wave({5})),
                      Floats({-0.577859, -0.191372, 0, 0, -1.16509, 0.66351}, {3, 2})));
  EXPECT_TRUE(Matches(embedding_bag(table, ids, offsets, "mean", {}, false, 3),
                      Floats({-0.919329, 0.508662, 0, 0, 0.888805, -0.491773}, {3, 2})));
  EXPECT_TRUE(Matches(embedding_bag(table, ids, Ints({0, 0, 2, 5}), "max", {}, true),
                      Floats({0, 0, -0.604832, 0.867645, 0.989358, 0.508662}, {3, 2})));
  EXPECT_TRUE(Matches(
      embedding_renorm(table, Ints({0, 3}), 0.5),
      Floats({0.482142, -0.132436, -0.919329, 0.508662, 0.788252, -0.711785, -0.285931, 0.410175},
             {4, 2})));
  EXPECT_FAILS(embedding_bag(table, ids, Ints({0, 7})), "the offsets of embedding_bag");
  EXPECT_FAILS(embedding_bag(table, ids, offsets, "max", Wave({5})), "per_sample_weights");
}

TEST(Embeddings, PaddingAndFrequencyShapeTheGradient) {
  const Tensor ids = Ints({2, 0, 2, 1}), grad = Floats({1, 2, 3, 4}, {4, 1}),
               expected = Floats({0, 4, 2}, {3, 1});
  const auto total = [&](const Tensor& table) {
    return sum(embedding(table, ids, 0, true) * grad);
  };
  EXPECT_TRUE(Matches(Grad(total)(Wave({3, 1})), expected));
  EXPECT_TRUE(Matches(embedding_dense_backward(grad, ids, 3, 0, true), expected));
}

TEST(Attention, GroupedHeadsShareKeysWithoutACopy) {
  const Tensor query = Wave({1, 4, 2, 1}), key = Wave({1, 2, 3, 1}), value = key * key;
  const auto attend = [&](const Tensor& q, const Tensor& mask) {
    return scaled_dot_product_attention(q, key, value, mask, false, {}, true);
  };
  const Tensor mask = Wave({4, 1, 3}), expected = Floats({0.768037, 0.490546, 0.11776, 0.336785,
                                                          0.791289, 0.844964, 0.897044, 0.727249},
                                                         {1, 4, 2, 1});
  EXPECT_TRUE(Matches(attend(query, mask), expected));
  EXPECT_TRUE(
      Matches(scaled_dot_product_attention_math(query, key, value, mask, 0, false, {}, true).first,
              expected));
  EXPECT_TRUE(Matches(
      attend(query, Wave({1, 2, 3}) > 0),
      Floats({0.704939, 0.425034, 0.285569, 0.605762, 0.574707, 0.363216, 0.377846, 0.585242},
             {1, 4, 2, 1})));
  EXPECT_EQ(OpNames(Traced({}, attend, query, mask)).find("expand"), std::string::npos);
  EXPECT_FAILS(attend(Wave({1, 3, 2, 1}), {}), "do not divide");
}

TEST(Attention, WholeLayers) {
  const Tensor x = Wave({1, 2, 4});
  const MultiHeadAttention heads = {2, {Wave({12, 4}), Wave({12})}, {Wave({4, 4}), Wave({4})}};
  const auto [y, weights] = native_multi_head_attention(x, x, x, heads);
  EXPECT_TRUE(MatchAll(
      {y, weights},
      {Floats({-3.66291, -3.29008, -0.958436, -0.170697, -3.60502, -3.25176, -0.949696, -0.193821},
              {1, 2, 4}),
       Floats({0.156258, 0.843742, 0.275643, 0.724357, 0.119271, 0.880729, 0.10498, 0.89502},
              {1, 2, 2, 2})}));
  const LayerParameters norm = {Wave({4}), Wave({4})};
  TransformerEncoderLayer layer = {
      heads, norm, norm, {Wave({3, 4}), Wave({3})}, {Wave({4, 3}), Wave({4})}};
  EXPECT_TRUE(Matches(
      transformer_encoder_layer(x, layer),
      Floats({0.173905, -0.170808, 2.02275, 0.532539, 0.167959, -0.178436, 2.06857, 0.509341},
             {1, 2, 4})));
  layer.use_gelu = layer.norm_first = true;
  EXPECT_TRUE(
      Matches(transformer_encoder_layer(x, layer),
              Floats({-0.916763, -1.71274, 0.94926, 1.62868, -1.12845, -2.173, 1.2599, 2.00576},
                     {1, 2, 4})));
}

RecurrentWeights Weights(int64_t rows, int64_t input, int64_t state) {
  return {Wave({rows, input}), Wave({rows, state}), Wave({rows}), Wave({rows}) * 2};
}

TEST(Recurrent, Values) {
  const Tensor x = Wave({3, 1, 2}), h = Wave({2, 1, 2});
  const RecurrentResult stacked = gru(x, h, {Weights(6, 2, 2), Weights(6, 2, 2)});
  EXPECT_TRUE(
      MatchAll({stacked.output, stacked.h},
               {Floats({0.897679, 0.881713, 0.905668, 0.758678, 0.910373, 0.79896}, {3, 1, 2}),
                Floats({-0.093783, 0.832566, 0.910373, 0.79896}, {2, 1, 2})}));
  RecurrentWeights projected = Weights(8, 2, 1);
  projected.projection = Wave({1, 2});
  const auto [y, last_h, last_c] = lstm(Wave({1, 3, 2}), Wave({2, 1, 1}), h, {projected, projected},
                                        {.bidirectional = true, .batch_first = true});
  EXPECT_TRUE(
      MatchAll({y, last_h, last_c},
               {Floats({0.449673, 0.430863, 0.41326, 0.229222, 0.502833, 0.227542}, {1, 3, 2}),
                Floats({0.502833, 0.430863}, {2, 1, 1}),
                Floats({0.926317, -1.25175, 0.941828, -0.723468}, {2, 1, 2})}));
  EXPECT_TRUE(Matches(rnn_tanh_cell(Wave({1, 3}), Wave({1, 2}), Weights(2, 3, 2)),
                      Floats({0.863482, -0.834952}, {1, 2})));
  EXPECT_FAILS(gru(x, h, {Weights(6, 2, 2)}), "gru: a state must be [1, batch, features]");
  EXPECT_FAILS(gru_cell(Wave({1, 2}), Wave({1, 2}), Weights(8, 2, 2)), "gru: the gates");
}

TEST(Recurrent, OneTraceServesAnyLengthAndBatch) {
  const std::vector<RecurrentWeights> weights(2, Weights(8, 3, 2));
  const auto run = [&](const Tensor& x) {
    const Tensor state = zeros({2, x.size(1), 2});
    return lstm(x, state, state, weights, {.bidirectional = true}).output;
  };
  const Program program = Traced({.mode = TraceMode::kSymbolic}, run, Wave({1, 1, 3}));
  EXPECT_TRUE(Matches(program.Call({Wave({5, 2, 3})})[0], run(Wave({5, 2, 3}))));
}

TEST(Losses, OfClasses) {
  const Tensor x = Wave({3, 4}), target = Ints({2, -1, 0}), weight = Floats({1, 2, 3, 4});
  EXPECT_TRUE(Matches(nll_loss(x, target, weight, "none", -1), Floats({-0.909356, 0, -0.450441})));
  EXPECT_TRUE(
      Matches(cross_entropy_loss(x, target, weight, "mean", -1, 0.2), Floats({1.43242}, {})));
  EXPECT_TRUE(
      Matches(cross_entropy_loss(x, x * x, weight, "mean", -100, 0.2), Floats({9.01061}, {})));
  EXPECT_TRUE(
      Matches(multi_margin_loss(x, Ints({2, 1, 0}), 2, 0.5, weight), Floats({0.368139}, {})));
  EXPECT_TRUE(Matches(nll_loss(x, Ints({1, 1, 1}), {}, "mean", 1), Floats({kNan}, {})));
  EXPECT_FAILS(nll_loss(x, target), "-1");
  EXPECT_FAILS(mse_loss(x, x, "median"), "the reduction must be");
}

TEST(Losses, OfElementsAndVectors) {
  const Tensor x = Wave({2, 2}), y = Floats({0, 1, 0.25, 1}, {2, 2}), sign = Floats({1, -1});
  EXPECT_TRUE(Matches(
      stack({l1_loss(x, y), smooth_l1_loss(x, y, "sum", 0.7), huber_loss(x, y, "mean", 0.7),
             binary_cross_entropy(1 - y, y), binary_cross_entropy_with_logits(x, y, y, sign + 2),
             kl_div(x, y, "sum"), poisson_nll_loss(x, y * 3, true, true), soft_margin_loss(x, y),
             hinge_embedding_loss(x, sign), margin_ranking_loss(x, y, sign, 0.5),
             cosine_embedding_loss(x, y, sign, -0.9),
             triplet_margin_loss(x, y, -y, 2, 1, 0, true)}),
      Floats({0.909275, 2.23924, 0.391867, 75.2779, 0.462195, -0.339663, 2.10673, 0.708113,
              0.593373, 0.314201, 1.52077, 1.98159})));
}

TEST(Distances, Values) {
  const Tensor a = Wave({3, 2}), b = Wave({2, 2}),
               euclidean = Floats({1.6112, 1.35485, 0.898823, 1.5778, 1.7843, 0.907942}, {3, 2});
  EXPECT_TRUE(MatchAll({cdist(a, b), cdist(a, b, 2, true)}, {euclidean, euclidean}));
  EXPECT_TRUE(Matches(pdist(a, kInf), Floats({1.98272, 0.510926, 1.92945})));
  EXPECT_TRUE(
      Matches(cosine_similarity(Floats({0, 0, 3, 4}, {2, 2}), Floats({1, 0})), Floats({0, 0.6})));
  EXPECT_TRUE(
      Matches(bilinear(b, b, Wave({1, 2, 2}), Floats({1})), Floats({0.808351, 0.521045}, {2, 1})));
  EXPECT_EQ(pdist(ones({1, 2})).numel().value(), 0);
  EXPECT_FAILS(cdist(a, b, -1), "p must be at least 0");
}

TEST(Dropout, FormsKeepWhatTheyPromise) {
  manual_seed(3);
  const auto [y, kept] = native_dropout(ones({64}), 0.75);
  EXPECT_TRUE(Matches(y, kept * 4.0));
  const Tensor channels = feature_dropout(ones({8, 8, 3}));
  EXPECT_TRUE(Matches(amin(channels, 2), amax(channels, 2)));
  EXPECT_TRUE(MatchAll({amin(channels), amax(channels)}, {zeros({}), full({}, 2.0)}));
  // The tolerance is about five standard errors.
  const Tensor normal = alpha_dropout(randn({40'000}), 0.3);
  EXPECT_TRUE(Near(stack({mean(normal), var(normal)}), Floats({0, 1}), 0.025));
}

}  // namespace
}  // namespace isotrace
