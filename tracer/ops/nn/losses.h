// Loss functions. A `reduction` is "none", "mean" or "sum".
#ifndef ISOTRACE_TRACER_OPS_NN_LOSSES_H_
#define ISOTRACE_TRACER_OPS_NN_LOSSES_H_

#include <string_view>

#include "isotrace/tracer/op_call.h"

namespace isotrace {

// The mean loss. `logits` are [classes], or [batch, classes, ...], and `target` holds the class of
// each example.
Tensor cross_entropy(const Operand& logits, const Operand& target);

// These take the same shapes, and a weight for each class. An example of class `ignore_index` does
// not count, and a mean divides by the sum of the others' weights. cross_entropy_loss also takes a
// target of probabilities, in the shape of the logits.
Tensor nll_loss(const Operand& log_probabilities, const Operand& target, const Operand& weight = {},
                std::string_view reduction = "mean", int64_t ignore_index = -100);
Tensor cross_entropy_loss(const Operand& logits, const Operand& target, const Operand& weight = {},
                          std::string_view reduction = "mean", int64_t ignore_index = -100,
                          double label_smoothing = 0);

// Over [classes] or [batch, classes]. `p` is 1 or 2.
Tensor multi_margin_loss(const Operand& x, const Operand& target, int64_t p = 1, double margin = 1,
                         const Operand& weight = {}, std::string_view reduction = "mean");
// The classes of each example are those of `target` up to the first negative one.
Tensor multilabel_margin_loss(const Operand& x, const Operand& target,
                              std::string_view reduction = "mean");

// The negative log likelihood of each target under connectionist temporal classification, over
// [time, batch, classes]. `targets` are padded rows, or one vector of them all. It is infinite,
// with no derivative, for a target that the input is too short for.
Tensor ctc_loss(const Operand& log_probabilities, const Operand& targets,
                const Operand& input_lengths, const Operand& target_lengths, int64_t blank = 0);

// The rest go element by element.
Tensor mse_loss(const Operand& x, const Operand& target, std::string_view reduction = "mean");
Tensor l1_loss(const Operand& x, const Operand& target, std::string_view reduction = "mean");
Tensor smooth_l1_loss(const Operand& x, const Operand& target, std::string_view reduction = "mean",
                      double beta = 1);
Tensor huber_loss(const Operand& x, const Operand& target, std::string_view reduction = "mean",
                  double delta = 1);
Tensor binary_cross_entropy(const Operand& probabilities, const Operand& target,
                            const Operand& weight = {}, std::string_view reduction = "mean");
Tensor binary_cross_entropy_with_logits(const Operand& logits, const Operand& target,
                                        const Operand& weight = {}, const Operand& pos_weight = {},
                                        std::string_view reduction = "mean");
Tensor kl_div(const Operand& log_probabilities, const Operand& target,
              std::string_view reduction = "mean", bool log_target = false);
Tensor poisson_nll_loss(const Operand& x, const Operand& target, bool log_input = true,
                        bool full = false, double eps = 1e-8, std::string_view reduction = "mean");

// For these, a target is 1 or -1.
Tensor soft_margin_loss(const Operand& x, const Operand& target,
                        std::string_view reduction = "mean");
Tensor hinge_embedding_loss(const Operand& x, const Operand& target, double margin = 1,
                            std::string_view reduction = "mean");
Tensor margin_ranking_loss(const Operand& a, const Operand& b, const Operand& target,
                           double margin = 0, std::string_view reduction = "mean");

// These compare vectors along the last dimension.
Tensor cosine_embedding_loss(const Operand& a, const Operand& b, const Operand& target,
                             double margin = 0, std::string_view reduction = "mean");
Tensor triplet_margin_loss(const Operand& anchor, const Operand& positive, const Operand& negative,
                           double margin = 1, double p = 2, double eps = 1e-6, bool swap = false,
                           std::string_view reduction = "mean");

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_OPS_NN_LOSSES_H_
