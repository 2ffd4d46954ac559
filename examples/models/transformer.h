// A small language model in the style of GPT-2.
#ifndef ISOTRACE_EXAMPLES_MODELS_TRANSFORMER_H_
#define ISOTRACE_EXAMPLES_MODELS_TRANSFORMER_H_

#include <cstdint>
#include <vector>

#include "isotrace/examples/models/layers.h"

namespace isotrace::examples {

struct TransformerConfig {
  int64_t vocabulary, max_length, blocks, heads, width;
};

struct Block {
  Tensor operator()(const Tensor& x) const;

  int64_t heads = 0;
  LayerNorm attention_norm, mlp_norm;
  Linear qkv, projection, up, down;
};
ISOTRACE_STRUCT(Block, heads, attention_norm, mlp_norm, qkv, projection, up, down);

struct Transformer {
  static Transformer Create(const TransformerConfig& config, const Weights& weights);
  // From tokens as i64[batch, length] to the logits of each one's successor.
  Tensor operator()(const Tensor& input) const;

  Tensor tokens, positions;
  std::vector<Block> blocks;
  LayerNorm norm;
  Linear head;
};
ISOTRACE_STRUCT(Transformer, tokens, positions, blocks, norm, head);

}  // namespace isotrace::examples

#endif  // ISOTRACE_EXAMPLES_MODELS_TRANSFORMER_H_
