// Loss functions and distances.
#include <limits>
#include <utility>

#include "isotrace/formats/aten/binding.h"
#include "isotrace/formats/aten/choice.h"
#include "isotrace/formats/aten/computed.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::aten {
namespace {

std::string_view Reduction(const Call& c) {
  return Choice(c, "reduction", {"none", "mean", "sum"}, 1);
}

// The target and the class to ignore. If that is computed, both name it by a number of no class.
std::pair<Tensor, int64_t> Labels(const Call& c) {
  const Tensor target = c.tensor("target");
  if (!c.computed({"ignore_index"})) return {target, c.integer("ignore_index", -100)};
  constexpr int64_t kIgnored = std::numeric_limits<int32_t>::min();
  const Tensor ignored = c.tensor("ignore_index");
  if (IsFloating(target.dtype())) return {target, kIgnored};
  const Tensor classes = to(target, DType::kInt64);
  return {where(classes == ignored, kIgnored, classes), kIgnored};
}

Result NllLoss(const Call& c) {
  const auto [target, ignored] = Labels(c);
  return nll_loss(c.tensor("self"), target, c.optional_tensor("weight"), Reduction(c), ignored);
}

// A computed margin is taken off the score of the right class instead.
Result MultiMarginLoss(const Call& c) {
  Tensor x = c.tensor("self");
  const Tensor target = c.tensor("target");
  const bool computed = c.computed({"margin"});
  if (computed) {
    const Tensor is_right = reshape(one_hot(target, x.dim() == 0 ? 1 : x.size(-1)), x.shape());
    x = where(is_right == 1, x - to(c.tensor("margin"), x.dtype()), x);
  }
  return multi_margin_loss(x, target, c.integer("p", 1), computed ? 0 : c.real("margin", 1),
                           c.optional_tensor("weight"), Reduction(c));
}

Result Cdist(const Call& c) {
  // Mode 1 asks for a product even for few points, where it would only lose precision.
  const int64_t mode = c.integer("compute_mode", 0);
  return cdist(c.tensor("x1"), c.tensor("x2"), c.real("p", 2),
               mode == 2 ? std::optional(false) : std::nullopt);
}

// A list of numbers, or a tensor.
Tensor Lengths(const Call& c, std::string_view name) {
  std::vector<Tensor> lengths = c.tensors(name);
  for (Tensor& length : lengths) length = flatten(to(length, DType::kInt64));
  return cat(lengths, 0);
}

// Of each example, with a batch of one for an input that has none.
Tensor CtcLosses(const Call& c) {
  const Tensor x = c.tensor("log_probs");
  return ctc_loss(x.dim() == 2 ? unsqueeze(x, 1) : x, c.tensor("targets"),
                  Lengths(c, "input_lengths"), Lengths(c, "target_lengths"), c.integer("blank", 0));
}

Result CtcLoss(const Call& c) {
  Tensor losses = CtcLosses(c);
  if (c.boolean("zero_infinity", false)) losses = where(isinf(losses), 0, losses);
  if (Reduction(c) == "mean") return mean(losses / maximum(Lengths(c, "target_lengths"), 1));
  return Reduction(c) == "sum" || c.tensor("log_probs").dim() == 2 ? sum(losses) : losses;
}

// PyTorch computes it in chunks of the batch, and the gradients beside it.
Result LinearCrossEntropy(const Call& c) {
  c.Ignore({"batch_chunk_size", "acc_policy", "acc_dtype", "allow_retain_graph",
            "compute_input_grad", "compute_linear_weight_grad", "compute_linear_bias_grad"});
  const auto wide = [&](std::string_view name) {
    return c.has(name) ? Wide(c.tensor(name)) : Tensor();
  };
  const auto [target, ignored] = Labels(c);
  const Tensor logits = linear(wide("input"), wide("linear_weight"), wide("linear_bias"));
  return to(
      cross_entropy_loss(logits, IsFloating(target.dtype()) ? Wide(target) : target, wide("weight"),
                         c.string("reduction", "none"), ignored, c.real("label_smoothing", 0)),
      c.tensor("input").dtype());
}

const Family kLosses = {
    {"ctc_loss.IntList ctc_loss.Tensor", CtcLoss},
    {"_ctc_loss _ctc_loss.Tensor",
     [](const Call& c) -> Result {
       c.Ignore({"zero_infinity"});
       return CtcLosses(c);
     }},
    {"torch_nn::_linear_cross_entropy_batch_chunked "
     "torch_nn::_linear_cross_entropy_batch_chunked_no_reduction",
     LinearCrossEntropy},
    {"multilabel_margin_loss multilabel_margin_loss_forward",
     [](const Call& c) -> Result {
       return multilabel_margin_loss(c.tensor("self"), c.tensor("target"), Reduction(c));
     }},
    {"nll_loss nll_loss2d nll_loss_nd nll_loss_forward nll_loss2d_forward", NllLoss},
    {"cross_entropy_loss",
     [](const Call& c) -> Result {
       const auto [target, ignored] = Labels(c);
       return cross_entropy_loss(c.tensor("self"), target, c.optional_tensor("weight"),
                                 Reduction(c), ignored, c.real("label_smoothing", 0));
     }},
    {"multi_margin_loss", MultiMarginLoss},
    {"mse_loss",
     [](const Call& c) -> Result {
       return mse_loss(c.tensor("self"), c.tensor("target"), Reduction(c));
     }},
    {"l1_loss",
     [](const Call& c) -> Result {
       return l1_loss(c.tensor("self"), c.tensor("target"), Reduction(c));
     }},
    {"smooth_l1_loss",
     [](const Call& c) -> Result {
       return smooth_l1_loss(c.tensor("self"), c.tensor("target"), Reduction(c), c.real("beta", 1));
     }},
    {"huber_loss",
     [](const Call& c) -> Result {
       return huber_loss(c.tensor("self"), c.tensor("target"), Reduction(c), c.real("delta", 1));
     }},
    {"binary_cross_entropy",
     [](const Call& c) -> Result {
       return binary_cross_entropy(c.tensor("self"), c.tensor("target"),
                                   c.optional_tensor("weight"), Reduction(c));
     }},
    {"binary_cross_entropy_with_logits",
     [](const Call& c) -> Result {
       return binary_cross_entropy_with_logits(c.tensor("self"), c.tensor("target"),
                                               c.optional_tensor("weight"),
                                               c.optional_tensor("pos_weight"), Reduction(c));
     }},
    {"kl_div",
     [](const Call& c) -> Result {
       return kl_div(c.tensor("self"), c.tensor("target"), Reduction(c),
                     c.boolean("log_target", false));
     }},
    {"poisson_nll_loss",
     [](const Call& c) -> Result {
       return poisson_nll_loss(c.tensor("input"), c.tensor("target"), c.boolean("log_input"),
                               c.boolean("full"), c.real("eps"), Reduction(c));
     }},
    {"soft_margin_loss",
     [](const Call& c) -> Result {
       return soft_margin_loss(c.tensor("self"), c.tensor("target"), Reduction(c));
     }},
    {"hinge_embedding_loss",
     [](const Call& c) -> Result {
       return hinge_embedding_loss(c.tensor("self"), c.tensor("target"), c.real("margin", 1),
                                   Reduction(c));
     }},
    {"margin_ranking_loss",
     [](const Call& c) -> Result {
       return margin_ranking_loss(c.tensor("input1"), c.tensor("input2"), c.tensor("target"),
                                  c.real("margin", 0), Reduction(c));
     }},
    {"cosine_embedding_loss",
     [](const Call& c) -> Result {
       return cosine_embedding_loss(c.tensor("input1"), c.tensor("input2"), c.tensor("target"),
                                    c.real("margin", 0), Reduction(c));
     }},
    {"triplet_margin_loss",
     [](const Call& c) -> Result {
       return triplet_margin_loss(c.tensor("anchor"), c.tensor("positive"), c.tensor("negative"),
                                  c.real("margin", 1), c.real("p", 2), c.real("eps", 1e-6),
                                  c.boolean("swap", false), Reduction(c));
     }},

    {"cdist _cdist_forward", Cdist},
    {"_euclidean_dist",
     [](const Call& c) -> Result { return cdist(c.tensor("x1"), c.tensor("x2"), 2, true); }},
    {"pdist _pdist_forward",
     [](const Call& c) -> Result { return pdist(c.tensor("self"), c.real("p", 2)); }},
    {"pairwise_distance",
     [](const Call& c) -> Result {
       return pairwise_distance(c.tensor("x1"), c.tensor("x2"), c.real("p", 2), c.real("eps", 1e-6),
                                c.boolean("keepdim", false));
     }},
    {"cosine_similarity",
     [](const Call& c) -> Result {
       return cosine_similarity(c.tensor("x1"), c.tensor("x2"), c.integer("dim", 1),
                                c.real("eps", 1e-8));
     }},
};

}  // namespace
}  // namespace isotrace::aten
