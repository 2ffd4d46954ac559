#include "isotrace/examples/models/transformer.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace isotrace::examples {

Tensor Block::operator()(const Tensor& x) const {
  const std::vector<Tensor> parts = chunk(qkv(attention_norm(x)), 3, -1);
  const Tensor query = SplitHeads(parts[0], heads);
  const Tensor key = SplitHeads(parts[1], heads);
  const Tensor value = SplitHeads(parts[2], heads);
  const Tensor attended = scaled_dot_product_attention(query, key, value, {}, /*is_causal=*/true);
  const Tensor y = x + projection(JoinHeads(attended));
  return y + down(gelu(up(mlp_norm(y))));
}

Transformer Transformer::Create(const TransformerConfig& config, const Weights& weights) {
  const int64_t width = config.width;
  Transformer model = {.tokens = weights("tokens.weight", {config.vocabulary, width}),
                       .positions = weights("positions.weight", {config.max_length, width}),
                       .norm = LayerNorm::Create(weights, "norm", width),
                       .head = Linear::Create(weights, "head", width, config.vocabulary)};
  for (int64_t i = 0; i < config.blocks; ++i) {
    const std::string prefix = absl::StrCat("blocks.", i, ".");
    model.blocks.push_back({
        .heads = config.heads,
        .attention_norm = LayerNorm::Create(weights, prefix + "attention_norm", width),
        .mlp_norm = LayerNorm::Create(weights, prefix + "mlp_norm", width),
        .qkv = Linear::Create(weights, prefix + "qkv", width, 3 * width),
        .projection = Linear::Create(weights, prefix + "projection", width, width),
        .up = Linear::Create(weights, prefix + "up", width, 4 * width),
        .down = Linear::Create(weights, prefix + "down", 4 * width, width),
    });
  }
  return model;
}

Tensor Transformer::operator()(const Tensor& input) const {
  Tensor x = embedding(tokens, input) + narrow(positions, 0, 0, input.size(1));
  for (const Block& block : blocks) x = block(x);
  return head(norm(x));
}

}  // namespace isotrace::examples
