// Attention, and the transformer layers that ATen has as single ops.
#ifndef ISOTRACE_TRACER_OPS_NN_ATTENTION_H_
#define ISOTRACE_TRACER_OPS_NN_ATTENTION_H_

#include <optional>
#include <utility>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// softmax(query * key^T * scale + mask) * value, over [..., length, width]. A bool mask keeps the
// keys where it is true, and a floating one is added. A row with no key left gives zeros. The scale
// is 1 / sqrt(width) by default. With `enable_gqa`, each head (dimension -3) of the key and the
// value serves a group of neighbouring heads of the query.
Tensor scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                    const Operand& mask = {}, bool is_causal = false,
                                    std::optional<double> scale = {}, bool enable_gqa = false);

// What that takes the softmax of, in at least f32.
Tensor attention_scores(const Operand& query, const Operand& key, const Operand& mask = {},
                        bool is_causal = false, std::optional<double> scale = {},
                        bool enable_gqa = false);

// The same attention, with dropout of its weights. Returns the result and those weights.
std::pair<Tensor, Tensor> scaled_dot_product_attention_math(
    const Operand& query, const Operand& key, const Operand& value, const Operand& mask = {},
    double dropout_p = 0, bool is_causal = false, std::optional<double> scale = {},
    bool enable_gqa = false);

// The weight and the bias of a linear layer or a layer norm.
struct LayerParameters {
  Tensor weight, bias;
};

struct MultiHeadAttention {
  int64_t heads = 1;
  LayerParameters input;  // The projections of the query, the key and the value, one above another.
  LayerParameters output;
};

// Over [batch, length, width], with a mask as above that broadcasts to [batch, heads, queries,
// keys]. Returns the result, and the weights in that shape.
std::pair<Tensor, Tensor> native_multi_head_attention(const Operand& query, const Operand& key,
                                                      const Operand& value,
                                                      const MultiHeadAttention& layer,
                                                      const Operand& mask = {});

struct TransformerEncoderLayer {
  MultiHeadAttention attention;
  LayerParameters norm_1, norm_2, linear_1, linear_2;
  bool use_gelu = false;  // Otherwise relu.
  bool norm_first = false;
  double eps = 1e-5;
};

Tensor transformer_encoder_layer(const Operand& x, const TransformerEncoderLayer& layer,
                                 const Operand& mask = {});

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_ATTENTION_H_
