// Attention and whole transformer layers.
#include "isotrace/formats/aten/binding.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

// With dropout, or if they are asked for, the weights are computed on their own.
Result Attention(const Call& c, bool with_weights, bool enable_gqa) {
  const Tensor query = c.tensor("query"), key = c.tensor("key"), value = c.tensor("value"),
               mask = c.optional_tensor("attn_mask");
  const double dropout_p = c.real("dropout_p", 0);
  const bool is_causal = c.boolean("is_causal", false);
  const std::optional<double> scale = c.optional_real("scale");
  if (!with_weights && dropout_p == 0)
    return scaled_dot_product_attention(query, key, value, mask, is_causal, scale, enable_gqa);
  const auto results = scaled_dot_product_attention_math(query, key, value, mask, dropout_p,
                                                         is_causal, scale, enable_gqa);
  return with_weights ? Result(results) : Result(results.first);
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
    {"_scaled_dot_product_attention_math",
     [](const Call& c) { return Attention(c, true, c.boolean("enable_gqa", false)); }},
    {"_scaled_dot_product_flash_attention_for_cpu", FlashAttention},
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
