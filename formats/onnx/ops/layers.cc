// Products, normalisations and losses.
#include <algorithm>
#include <string>
#include <vector>

#include "isotrace/formats/onnx/ops/helpers.h"
#include "isotrace/tracer/ops/linalg.h"

namespace isotrace::onnx {
namespace {

Tensor Scaled(const Tensor& x, double factor) {
  return factor == 1 ? x : to(x * factor, x.dtype());
}

Tensor Transposed(const Call& c, const Tensor& x, std::string_view name) {
  return c.flag(name) && x.dim() > 1 ? transpose(x, -1, -2) : x;
}

Result Gemm(const Call& c) {
  const Tensor product =
      Scaled(matmul(Transposed(c, c[0], "transA"), Transposed(c, WithRank(c[1], 2), "transB")),
             c.real("alpha", 1));
  const double beta = c.real("beta", 1);
  return c.has_input(2) && beta != 0 ? product + Scaled(c[2], beta) : product;
}

// Rows are sorted by their group, and each group is one product.
Result GroupedMatMul(const Call& c) {
  const Tensor &chosen = WithRank(c[2], 2), weights = Transposed(c, WithRank(c[1], 3), "transB");
  const auto [groups, order] = sort(flatten(chosen));
  const Tensor ends =
      cumsum(index_add(zeros({weights.size(0)}, DType::kInt64), 0, groups, ones_like(order)), 0);
  const Tensor rows =
      index_select(Widen(c[0], c[0].dtype()), 0, floor_divide(order, sym_max(chosen.size(1), 1)));
  Tensor y = grouped_mm(rows, to(weights, rows.dtype()), ends);
  if (c.has_input(3)) y += index_select(c[3], 0, groups);
  return to(reshape(index_select(y, 0, argsort(order)),
                    {chosen.size(0), chosen.size(1), weights.size(2)}),
            c[0].dtype());
}

double Epsilon(const Call& c, float otherwise = 1e-5f) {
  // Halves are always normalised in f32.
  c.Ignore({"stash_type"});
  return c.real("epsilon", otherwise);
}

// The scale and the bias may be of any shapes that broadcast.
Result Normalize(const Tensor& x, int64_t axis, const Tensor& scale, const Tensor& bias,
                 double epsilon, bool centres, bool wants_statistics) {
  axis = WrapDim(axis, x.dim());
  const Shape shape(x.shape().begin() + axis, x.shape().end());
  const auto fits = [&](const Tensor& y) {
    return !y.defined() || (SameShape(y.shape(), shape) && y.dtype() == x.dtype());
  };
  const auto normalized = [&](const Tensor& w, const Tensor& b) {
    return centres ? layer_norm(x, shape, w, b, epsilon) : rms_norm(x, shape, w, epsilon);
  };
  const bool is_plain = fits(scale) && fits(bias);
  Tensor y = is_plain ? normalized(scale, bias) : to(normalized({}, {}), scale.dtype()) * scale;
  if (!is_plain && bias.defined()) y += bias;
  if (!wants_statistics) return y;
  const Dims dims = DimRange(axis, x.dim());
  const Tensor wide = Widen(x, x.dtype()), centre = mean(wide, dims, true);
  const Tensor inverse = rsqrt(mean(square(centres ? wide - centre : wide), dims, true) + epsilon);
  return {y, to(centre, DType::kFloat32), to(inverse, DType::kFloat32)};
}

Result RootMeanSquare(const Call& c) {
  const Result all =
      Normalize(c[0], c.integer("axis", -1), c[1], {}, Epsilon(c), false, c.wants(1));
  return {all.front(), all.back()};
}

Result SkipNormalization(const Call& c) {
  const bool centres = c.op() == "SkipLayerNormalization";
  const size_t bias = centres ? 4 : 3;
  const Tensor total = (c.has_input(bias) ? c[0] + c[bias] : c[0]) + c[1];
  Result result = Normalize(total, -1, c[2], centres ? c.optional(3) : Tensor(), Epsilon(c, 1e-12f),
                            centres, c.wants(1) || c.wants(2));
  result.resize(3);
  result.emplace_back(total);
  return result;
}

Result EmbedLayerNormalization(const Call& c) {
  c.Ignore({"mask_index_type"});
  const Tensor& ids = WithRank(c[0], 2);
  Tensor total =
      embedding(c[2], ids) + embedding(c[3], c.has_input(8) ? c[8] : arange(ids.size(1)));
  if (c.has_input(1)) total += embedding(c[4], c[1]);
  const Tensor lengths = c.has_input(7) ? sum(c[7] == 1, 1) : zeros({ids.size(0)});
  return {Normalize(total, -1, c[5], c[6], Epsilon(c, 1e-12f), true, false)[0],
          to(lengths, DType::kInt32), total};
}

Result BatchNormalization(const Call& c) {
  const Tensor& x = WithLeastRank(c[0], 2);
  const double epsilon = Epsilon(c), momentum = c.real("momentum", 0.9f);
  if (!c.flag("spatial", true)) return (x - c[3]) * rsqrt(c[4] + epsilon) * c[1] + c[2];
  if (!c.flag("training_mode", c.version() < 14 && c.wants(1)))
    return batch_norm(x, c[1], c[2], c[3], c[4], epsilon);
  Dims others = DimRange(1, x.dim());
  others[0] = 0;
  const Tensor wide = Widen(x, x.dtype()), centre = mean(wide, others),
               spread = var(wide, others, 0);
  const auto running = [&](const Tensor& old, const Tensor& now) {
    return to(old * momentum + now * (1 - momentum), old.dtype());
  };
  const auto each = [&](const Tensor& v) { return ForChannels(v, x.dim()); };
  return {to((wide - each(centre)) * each(rsqrt(spread + epsilon) * c[1]) + each(c[2]), x.dtype()),
          running(c[3], centre), running(c[4], spread)};
}

Result GroupNormalization(const Call& c) {
  const int64_t groups = Positive(c, "num_groups");
  // Before version 21 there is one for each group.
  const auto each = [&](const Tensor& v) {
    return c.version() < 21 && !v.size(0).Is(c[0].size(1))
               ? repeat_interleave(v, c[0].size(1) / groups)
               : v;
  };
  return group_norm(c[0], groups, each(c[1]), each(c[2]), Epsilon(c));
}

Result LocalResponse(const Call& c) {
  const Tensor x = Widen(WithLeastRank(c[0], 2), c[0].dtype());
  const int64_t size = Positive(c, "size");
  const Tensor squares = constant_pad_nd(movedim(square(x), 1, -1), {(size - 1) / 2, size / 2});
  const Tensor means = movedim(mean(unfold(squares, -1, size, 1), -1), -1, 1);
  return to(x / pow(means * c.real("alpha", 1e-4f) + c.real("bias", 1), c.real("beta", 0.75)),
            c[0].dtype());
}

Result LpNormalization(const Call& c) {
  const Tensor norm = linalg_vector_norm(c[0], static_cast<double>(Positive(c, "p", 2)),
                                         c.integer("axis", -1), true);
  return where(norm == 0, 0, c[0] / norm);
}

Result MeanVariance(const Call& c) {
  const Dims axes = c.has("axes") ? c.integers("axes") : Dims{0, 2, 3};
  const Tensor x = Widen(c[0], c[0].dtype()), centred = x - mean(x, axes, true);
  return to(centred / (sqrt(mean(square(centred), axes, true)) + Epsilon(c, 1e-9f)), c[0].dtype());
}

Tensor Loss(const Call& c, const Tensor& log_probabilities) {
  return nll_loss(log_probabilities, to(c[1], DType::kInt64), c.optional(2),
                  c.choice("reduction", {"mean", "sum", "none"}),
                  c.integer("ignore_index", -INT64_MAX));
}

Result Einsum(const Call& c) {
  std::string equation(c.string("equation"));
  std::erase(equation, ' ');
  return to(einsum(equation, c.tensors()), c[0].dtype());
}

const Family kLayers = {
    {"BatchNormalization", BatchNormalization},
    {"Det", [](const Call& c) -> Result { return linalg_det(c[0]); }},
    {"Einsum", Einsum},
    {"Gemm", Gemm},
    {"GroupedMatMul", GroupedMatMul},
    {"GroupNormalization", GroupNormalization},
    {"InstanceNormalization",
     [](const Call& c) -> Result { return instance_norm(c[0], c[1], c[2], Epsilon(c)); }},
    {"LayerNormalization",
     [](const Call& c) -> Result {
       return Normalize(c[0], c.integer("axis", -1), c[1], c.optional(2), Epsilon(c), true,
                        c.output_count() > 1);
     }},
    {"LpNormalization", LpNormalization},
    {"LRN", LocalResponse},
    {"MatMul", [](const Call& c) -> Result { return matmul(c[0], c[1]); }},
    {"MeanVarianceNormalization", MeanVariance},
    {"NegativeLogLikelihoodLoss", [](const Call& c) -> Result { return Loss(c, c[0]); }},
    {"RMSNormalization SimplifiedLayerNormalization ms.SimplifiedLayerNormalization",
     RootMeanSquare},
    {"SoftmaxCrossEntropyLoss",
     [](const Call& c) -> Result {
       const Tensor log_probabilities = LogSoftmax(c[0], 1);
       return {Loss(c, log_probabilities), log_probabilities};
     }},
    {"ms.EmbedLayerNormalization", EmbedLayerNormalization},
    {"ms.FusedMatMul",
     [](const Call& c) -> Result {
       if (c.flag("transBatchA") || c.flag("transBatchB")) Refuse("transposed batches");
       return Scaled(matmul(Transposed(c, c[0], "transA"), Transposed(c, c[1], "transB")),
                     c.real("alpha", 1));
     }},
    {"ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization", SkipNormalization},
};

}  // namespace
}  // namespace isotrace::onnx
