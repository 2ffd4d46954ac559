#include "isotrace/tracer/ops/nn/attention.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using nn::kInfinity, nn::Widen;

void ExpectOperand(const Tensor& query, const Tensor& operand) {
  ExpectSameDType(query.type(), operand.type());
  if (std::min(query.dim(), operand.dim()) < 2)
    Fail("query, key and value need at least 2 dimensions");
}

Tensor Scores(const Tensor& query, const Tensor& key, const Tensor& mask, bool is_causal,
              std::optional<double> scale) {
  ExpectOperand(query, key);
  const SymInt width = query.size(-1);
  if (!scale && width.is_constant())
    scale = 1 / std::sqrt(std::max(static_cast<double>(width.value()), 1.0));
  Tensor scores = matmul(Widen(query), transpose(Widen(key), -1, -2));
  scores *= scale ? Operand(*scale) : Operand(rsqrt(to(sym_max(width, 1), scores.dtype())));
  if (mask.defined()) {
    if (mask.dtype() != DType::kBool && mask.dtype() != scores.dtype())
      ExpectSameDType(query.type(), mask.type());
    scores = nn::MaskScores(scores, mask, -kInfinity);
  }
  if (!is_causal) return scores;
  return nn::MaskScores(scores, tril(ones({scores.size(-2), scores.size(-1)}, DType::kBool)),
                        -kInfinity);
}

Tensor Attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                 bool is_causal, std::optional<double> scale) {
  ExpectOperand(query, value);
  const Tensor weights = safe_softmax(Scores(query, key, mask, is_causal, scale), -1);
  return to(matmul(weights, Widen(value)), query.dtype());
}

ISOTRACE_EARLY const CompositeOp kScores(
    "attention_scores(Tensor query, Tensor key, Tensor? attn_mask, bool is_causal, *, float? "
    "scale)",
    Scores);
ISOTRACE_EARLY const CompositeOp kAttention(
    "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, bool "
    "is_causal, *, float? scale)",
    Attention, nn::kCompilesEagerly);

// How many heads of the query share each head of `shared`.
SymInt GroupSize(const Tensor& query, const Tensor& shared) {
  if (std::min(query.dim(), shared.dim()) < 3 || !Expect(shared.size(-3) >= 1) ||
      !Expect(query.size(-3) % shared.size(-3) == 0)) {
    Fail("attention with enable_gqa: the heads of ", query.type(), " do not divide among those of ",
         shared.type());
  }
  return query.size(-3) / shared.size(-3);
}

// A copy of `shared` with as many heads as the query.
Tensor RepeatHeads(const Tensor& query, const Operand& shared) {
  const SymInt copies = GroupSize(query, shared);
  const Tensor spread = unsqueeze(shared, -3);
  return flatten(expand(spread, nn::Resized(spread, -3, copies)), -4, -3);
}

Tensor Projected(const Tensor& x, const LayerParameters& layer) {
  return linear(x, layer.weight, layer.bias);
}

}  // namespace

Tensor scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                    const Operand& mask, bool is_causal,
                                    std::optional<double> scale, bool enable_gqa) {
  const auto attend = [&](const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& m) {
    return Apply(kAttention, q, k, v, m, is_causal, scale, query.source());
  };
  if (!enable_gqa) return attend(query, key, value, mask);
  const SymInt group = GroupSize(query, key);
  if (!group.Is(GroupSize(query, value)))
    return attend(query, RepeatHeads(query, key), RepeatHeads(query, value), mask);
  if (group.Is(1)) return attend(query, key, value, mask);
  // The group becomes a dimension of its own, along which the key and the value broadcast.
  const Shape heads = {key.size(-3), group};
  Tensor grouped_mask = mask;
  if (mask.dim() >= 3)
    grouped_mask =
        unflatten(mask, -3, Stretches(mask.size(-3), query.size(-3)) ? Shape{1, 1} : heads);
  return flatten(
      attend(unflatten(query, -3, heads), unsqueeze(key, -3), unsqueeze(value, -3), grouped_mask),
      -4, -3);
}

Tensor attention_scores(const Operand& query, const Operand& key, const Operand& mask,
                        bool is_causal, std::optional<double> scale, bool enable_gqa) {
  return Apply(kScores, query, enable_gqa ? RepeatHeads(query, key) : Tensor(key), mask, is_causal,
               scale);
}

std::pair<Tensor, Tensor> scaled_dot_product_attention_math(
    const Operand& query, const Operand& key, const Operand& value, const Operand& mask,
    double dropout_p, bool is_causal, std::optional<double> scale, bool enable_gqa) {
  const Tensor scores = attention_scores(query, key, mask, is_causal, scale, enable_gqa);
  const Tensor weights = to(dropout(safe_softmax(scores, -1), dropout_p), query.dtype());
  return {matmul(weights, enable_gqa ? RepeatHeads(query, value) : Tensor(value)), weights};
}

std::pair<Tensor, Tensor> native_multi_head_attention(const Operand& query, const Operand& key,
                                                      const Operand& value,
                                                      const MultiHeadAttention& layer,
                                                      const Operand& mask) {
  if (query.dim() != 3 || layer.heads < 1 || !Expect(query.size(2) % layer.heads == 0)) {
    Fail("native_multi_head_attention: ", query.type(), " is not [batch, length, a multiple of ",
         layer.heads, " heads]");
  }
  const SymInt width = query.size(2);
  std::array<Tensor, 3> parts = {query, key, value};
  for (int64_t i = 0; i < 3; ++i) {
    const auto third = [&](const Tensor& all) {
      return all.defined() ? narrow(all, 0, width * i, width) : all;
    };
    const Tensor projected = linear(parts[i], third(layer.input.weight), third(layer.input.bias));
    parts[i] = transpose(unflatten(projected, 2, {layer.heads, width / layer.heads}), 1, 2);
  }
  // The result does not depend on the weights, so that those cost nothing where they go unused.
  const Tensor attended = scaled_dot_product_attention(parts[0], parts[1], parts[2], mask);
  return {Projected(flatten(transpose(attended, 1, 2), 2), layer.output),
          to(safe_softmax(attention_scores(parts[0], parts[1], mask), -1), query.dtype())};
}

Tensor transformer_encoder_layer(const Operand& x, const TransformerEncoderLayer& layer,
                                 const Operand& mask) {
  const auto residual = [&](const Tensor& input, const LayerParameters& norm, const auto& branch) {
    const auto normed = [&](const Tensor& t) {
      return layer_norm(t, {t.size(-1)}, norm.weight, norm.bias, layer.eps);
    };
    return layer.norm_first ? input + branch(normed(input)) : normed(input + branch(input));
  };
  const Tensor attended = residual(x, layer.norm_1, [&](const Tensor& t) {
    return native_multi_head_attention(t, t, t, layer.attention, mask).first;
  });
  return residual(attended, layer.norm_2, [&](const Tensor& t) {
    const Tensor hidden = Projected(t, layer.linear_1);
    return Projected(layer.use_gelu ? gelu(hidden) : relu(hidden), layer.linear_2);
  });
}

}  // namespace isotrace
