#include "isotrace/tracer/ops/nn/embeddings.h"

#include <string>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

// How often each of 0, 1, ..., count - 1 occurs.
Tensor Occurrences(const Tensor& indices, const SymInt& count) {
  return index_add(zeros({count}, DType::kInt64), 0, flatten(indices),
                   ones({indices.numel()}, DType::kInt64));
}

// For each index, how often it occurs, lined up with the rows that it picks.
Tensor Uses(const Tensor& indices, const SymInt& rows) {
  return unsqueeze(nn::Pick(Occurrences(indices, rows), 0, indices), -1);
}

Tensor Embedding(const Tensor& weight, const Tensor& indices) {
  if (weight.dim() != 2) Fail("the weight must have 2 dimensions");
  return nn::Pick(weight, 0, indices);
}

Tensor PaddedEmbedding(const Tensor& weight, const Tensor& indices, const SymInt& padding_idx,
                       bool scale_grad) {
  Tensor rows = embedding(weight, indices);
  const Tensor fixed = detach(rows);
  if (scale_grad)
    rows = where(isinf(fixed), fixed, fixed + (rows - fixed) / Uses(indices, weight.size(0)));
  return padding_idx.Is(-1) ? rows : where(unsqueeze(indices == padding_idx, -1), fixed, rows);
}

Tensor EmbeddingBackward(const Tensor& grad, const Tensor& indices, const SymInt& rows,
                         const SymInt& padding_idx, bool scale_grad) {
  Tensor g = reshape(nn::Widen(grad), {indices.numel(), grad.size(-1)});
  const Tensor flat = flatten(indices);
  if (scale_grad) g /= Uses(flat, rows);
  if (!padding_idx.Is(-1)) g = where(unsqueeze(flat == padding_idx, 1), 0, g);
  return to(index_add(zeros({rows, g.size(1)}, g.dtype()), 0, flat, g), grad.dtype());
}

Tensor EmbeddingRenorm(const Tensor& weight, const Tensor& indices, double max_norm, double p) {
  if (weight.dim() != 2) Fail("the weight must have 2 dimensions");
  const Tensor wide = nn::Widen(weight), norm = linalg_vector_norm(wide, p, {1}, true);
  const Tensor used =
      Occurrences(where(indices < 0, indices + weight.size(0), indices), weight.size(0)) > 0;
  return to(where(unsqueeze(used, 1) && norm > max_norm, wide * (max_norm / (norm + 1e-7)), wide),
            weight.dtype());
}

Tensor EmbeddingBag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                    const std::string& mode, const Tensor& scales, bool include_last_offset,
                    const SymInt& padding_idx, bool scale_grad) {
  if (mode != "sum" && mode != "mean" && mode != "max")
    Fail(R"(the mode must be "sum", "mean" or "max")");
  if (indices.dim() != 1 || offsets.dim() != 1) Fail("the indices and the offsets must be vectors");
  if (scales.defined() && mode != "sum") Fail(R"(per_sample_weights need the mode "sum")");
  nn::ExpectShapeIfGiven(scales, indices.shape(),
                         "the shapes of per_sample_weights and the indices");
  const SymInt count = indices.size(0), bags = offsets.size(0) - (include_last_offset ? 1 : 0);
  if (!Expect(bags >= 0)) Fail("include_last_offset needs an offset");

  const Tensor starts =
      internal::Checked(offsets, offsets >= 0 && offsets <= count,
                        "the offsets of embedding_bag must be from 0 to the number of indices");
  // What belongs to no bag goes to one more, which is dropped.
  Tensor bag = cumsum(narrow(Occurrences(starts, count + 1), 0, 0, count), 0) - 1;
  bag = where(bag < 0 || indices == padding_idx, bags, bag);
  Tensor rows = nn::Widen(embedding(weight, indices, -1, scale_grad));
  if (scales.defined()) rows *= unsqueeze(scales, 1);
  Tensor result = zeros({bags + 1, rows.size(1)}, rows.dtype());
  result = mode == "max" ? scatter_reduce(result, 0, expand(unsqueeze(bag, 1), rows.shape()), rows,
                                          "amax", false)
                         : index_add(result, 0, bag, rows);
  if (mode == "mean") result /= unsqueeze(maximum(Occurrences(bag, bags + 1), 1), 1);
  return to(narrow(result, 0, 0, bags), weight.dtype());
}

ISOTRACE_EARLY const CompositeOp kEmbedding("embedding(Tensor weight, Tensor indices)", Embedding);
ISOTRACE_EARLY const CompositeOp kPaddedEmbedding(
    "padded_embedding(Tensor weight, Tensor indices, SymInt padding_idx, bool scale_grad_by_freq)",
    PaddedEmbedding);
ISOTRACE_EARLY const CompositeOp kEmbeddingBackward(
    "embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, SymInt "
    "padding_idx, bool scale_grad_by_freq)",
    EmbeddingBackward);
ISOTRACE_EARLY const CompositeOp kEmbeddingRenorm(
    "embedding_renorm(Tensor self, Tensor indices, float max_norm, float norm_type)",
    EmbeddingRenorm);
ISOTRACE_EARLY const CompositeOp kEmbeddingBag(
    "embedding_bag(Tensor weight, Tensor indices, Tensor offsets, str mode, Tensor? "
    "per_sample_weights, bool include_last_offset, SymInt padding_idx, bool scale_grad_by_freq)",
    EmbeddingBag);

}  // namespace

Tensor embedding(const Operand& weight, const Operand& indices, const SymInt& padding_idx,
                 bool scale_grad_by_freq) {
  if (!IsFloating(weight.dtype()) || (padding_idx.Is(-1) && !scale_grad_by_freq))
    return Apply(kEmbedding, weight, indices);
  return Apply(kPaddedEmbedding, weight, indices, padding_idx, scale_grad_by_freq);
}

Tensor embedding_dense_backward(const Operand& grad, const Operand& indices,
                                const SymInt& num_weights, const SymInt& padding_idx,
                                bool scale_grad_by_freq) {
  return Apply(kEmbeddingBackward, grad, indices, num_weights, padding_idx, scale_grad_by_freq);
}

Tensor embedding_renorm(const Operand& weight, const Operand& indices, double max_norm,
                        double norm_type) {
  return Apply(kEmbeddingRenorm, weight, indices, max_norm, norm_type);
}

Tensor embedding_bag(const Operand& weight, const Operand& indices, const Operand& offsets,
                     std::string_view mode, const Operand& per_sample_weights,
                     bool include_last_offset, const SymInt& padding_idx, bool scale_grad_by_freq) {
  return Apply(kEmbeddingBag, weight, indices, offsets, std::string(mode), per_sample_weights,
               include_last_offset, padding_idx, scale_grad_by_freq);
}

}  // namespace isotrace
