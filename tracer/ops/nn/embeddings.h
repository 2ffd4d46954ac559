// Embedding tables. A `padding_idx` of -1 means none.
#ifndef ISOTRACE_TRACER_OPS_NN_EMBEDDINGS_H_
#define ISOTRACE_TRACER_OPS_NN_EMBEDDINGS_H_

#include <string_view>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The rows of `weight`, for indices of any shape. Row `padding_idx` gets no gradient, and
// `scale_grad_by_freq` divides each row's by the number of its uses.
Tensor embedding(const Operand& weight, const Operand& indices, const SymInt& padding_idx = -1,
                 bool scale_grad_by_freq = false);
Tensor embedding_dense_backward(const Operand& grad, const Operand& indices,
                                const SymInt& num_weights, const SymInt& padding_idx = -1,
                                bool scale_grad_by_freq = false);

// `weight`, with each row that `indices` name scaled down to a norm of at most `max_norm`.
Tensor embedding_renorm(const Operand& weight, const Operand& indices, double max_norm,
                        double norm_type = 2);

// The "sum", "mean" or "max" of the rows in each bag. Bag i has the indices from offsets[i] to the
// next offset, except `padding_idx`, and an empty one gives zeros. With `include_last_offset`, the
// last offset only ends a bag.
Tensor embedding_bag(const Operand& weight, const Operand& indices, const Operand& offsets,
                     std::string_view mode = "sum", const Operand& per_sample_weights = {},
                     bool include_last_offset = false, const SymInt& padding_idx = -1,
                     bool scale_grad_by_freq = false);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_EMBEDDINGS_H_
