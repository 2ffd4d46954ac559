// Attention and whole transformer layers.
#include <limits>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// With dropout, or if they are asked for, the weights are computed on their own.
Result Attend(const Call& c, const Tensor& query, const Tensor& key, const Tensor& value,
              const Tensor& mask, bool is_causal, bool with_weights, bool enable_gqa) {
  const double dropout_p = c.real("dropout_p", 0);
  const std::optional<double> scale = c.optional_real("scale");
  if (!with_weights && dropout_p == 0)
    return scaled_dot_product_attention(query, key, value, mask, is_causal, scale, enable_gqa);
  const auto results = scaled_dot_product_attention_math(query, key, value, mask, dropout_p,
                                                         is_causal, scale, enable_gqa);
  return with_weights ? Result(results) : Result(results.first);
}

Result Attention(const Call& c, bool with_weights, bool enable_gqa) {
  return Attend(c, c.tensor("query"), c.tensor("key"), c.tensor("value"),
                c.optional_tensor("attn_mask"), c.boolean("is_causal", false), with_weights,
                enable_gqa);
}

// Where the diagonal of a causal mask starts, in the order of ATen's custom_mask_type.
enum class Corner : uint8_t { kNone, kTopLeft, kBottomRight };

// The kernels of a GPU. Their other results serve only their own backward ops. The _forward ones
// have the positions before the heads.
Result GpuAttention(const Call& c, Corner causal, bool heads_first = true) {
  c.Ignore({"compute_log_sumexp", "return_debug_mask", "max_q", "max_k", "max_seqlen_q",
            "max_seqlen_k", "num_splits"});
  const auto arranged = [&](const Tensor& x) { return heads_first ? x : transpose(x, 1, 2); };
  const Tensor query = arranged(c.tensor("query")), key = arranged(c.tensor("key"));
  Tensor mask = c.optional_tensor(c.has("bias") ? "bias" : "attn_bias");
  const SymInt rows = query.size(-2), columns = key.size(-2);
  if (causal != Corner::kNone &&
      (mask.defined() || (causal == Corner::kBottomRight && !rows.Is(columns)))) {
    const Tensor kept =
        tril(ones({rows, columns}, DType::kBool), causal == Corner::kTopLeft ? 0 : columns - rows);
    mask = mask.defined() ? where(kept, mask, -std::numeric_limits<double>::infinity()) : kept;
  }
  return arranged(Attend(c, query, key, arranged(c.tensor("value")), mask,
                         causal != Corner::kNone && !mask.defined(), false, true)
                      .values[0]);
}

Corner IfCausal(const Call& c, Corner corner) {
  return c.boolean("is_causal", false) ? corner : Corner::kNone;
}

Result FlashAttention(const Call& c) {
  Result result = Attention(c, false, true);
  const Tensor total =
      logsumexp(attention_scores(c.tensor("query"), c.tensor("key"), c.optional_tensor("attn_mask"),
                                 c.boolean("is_causal", false), c.optional_real("scale"), true),
                -1);
  // ATen gives 0 for a row with no key.
  result.values.push_back(where(total < 0 && isinf(total), 0, total));
  return result;
}

// These layers' masks are set where a key is left out, and one of type 1 is [batch, keys].
Tensor KeptKeys(const Call& c) {
  const int64_t type = c.integer("mask_type", 2);
  if (!c.has("mask")) return {};
  const Tensor kept = !c.tensor("mask");
  return type == 1 && kept.dim() == 2 ? unsqueeze(unsqueeze(kept, 1), 1) : kept;
}

MultiHeadAttention Heads(const Call& c, std::string_view count) {
  c.Ignore({"embed_dim"});
  return {c.integer(count),
          {c.tensor("qkv_weight"), c.tensor("qkv_bias")},
          {c.tensor("proj_weight"), c.tensor("proj_bias")}};
}

const Family kAttention = {
    {"scaled_dot_product_attention",
     [](const Call& c) { return Attention(c, false, c.boolean("enable_gqa", false)); }},
    {"_scaled_dot_product_attention_math _scaled_dot_product_attention_math_for_mps",
     [](const Call& c) { return Attention(c, true, c.boolean("enable_gqa", false)); }},
    {"_scaled_dot_product_flash_attention_for_cpu", FlashAttention},
    {"_scaled_dot_product_flash_attention",
     [](const Call& c) { return GpuAttention(c, IfCausal(c, Corner::kBottomRight)); }},
    {"_flash_attention_forward",
     [](const Call& c) { return GpuAttention(c, IfCausal(c, Corner::kBottomRight), false); }},
    {"_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention "
     "_scaled_dot_product_fused_attention_overrideable",
     [](const Call& c) { return GpuAttention(c, IfCausal(c, Corner::kTopLeft)); }},
    {"_efficient_attention_forward",
     [](const Call& c) {
       const int64_t type = c.integer("custom_mask_type");
       if (type < 0 || type > 2) Fail("custom_mask_type cannot be ", type);
       return GpuAttention(c, static_cast<Corner>(type), false);
     }},
    {"_native_multi_head_attention",
     [](const Call& c) -> Result {
       const auto [output, weights] =
           native_multi_head_attention(c.tensor("query"), c.tensor("key"), c.tensor("value"),
                                       Heads(c, "num_head"), KeptKeys(c));
       const bool average = c.boolean("average_attn_weights", true);
       if (!c.boolean("need_weights", true)) return output;
       return {output, average ? mean(weights, 1) : weights};
     }},
    {"_transformer_encoder_layer_fwd",
     [](const Call& c) -> Result {
       const TransformerEncoderLayer layer = {
           .attention = Heads(c, "num_heads"),
           .norm_1 = {c.tensor("norm_weight_1"), c.tensor("norm_bias_1")},
           .norm_2 = {c.tensor("norm_weight_2"), c.tensor("norm_bias_2")},
           .linear_1 = {c.tensor("ffn_weight_1"), c.tensor("ffn_bias_1")},
           .linear_2 = {c.tensor("ffn_weight_2"), c.tensor("ffn_bias_2")},
           .use_gelu = c.boolean("use_gelu"),
           .norm_first = c.boolean("norm_first"),
           .eps = c.real("eps"),
       };
       return transformer_encoder_layer(c.tensor("src"), layer, KeptKeys(c));
     }},
};

}  // namespace
}  // namespace isotrace::aten
