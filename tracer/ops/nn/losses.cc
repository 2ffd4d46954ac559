#include "isotrace/tracer/ops/nn/losses.h"

#include <numbers>
#include <string>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

// A mean divides by `count`, which by default is the number of losses.
Tensor Reduce(const Tensor& losses, const std::string& reduction, const Tensor& count = {}) {
  if (reduction == "none") return losses;
  if (reduction == "sum") return sum(losses);
  if (reduction != "mean") Fail(R"(the reduction must be "none", "mean" or "sum")");
  return count.defined() ? to(sum(nn::Widen(losses)) / count, losses.dtype()) : mean(losses);
}

Tensor Weighted(const Tensor& losses, const Tensor& weight) {
  return weight.defined() ? to(losses * weight, losses.dtype()) : losses;
}

// Unlike relu, it passes the gradient at 0.
Tensor Hinge(const Tensor& x) { return clamp(x, 0); }

int64_t ClassDim(const Tensor& scores, const Tensor& weight = {}) {
  if (scores.dim() == 0) Fail("the input needs a dimension of classes");
  const int64_t classes = scores.dim() == 1 ? 0 : 1;
  nn::ExpectShapeIfGiven(weight, {scores.size(classes)}, "the shape of the weight and the classes");
  return classes;
}

// Each example's score for its class.
Tensor OfClass(const Tensor& scores, const Tensor& target) {
  const int64_t classes = ClassDim(scores);
  Shape examples = scores.shape();
  examples.erase(examples.begin() + classes);
  ExpectEqual(target.shape(), examples, "the shapes of the target and the examples");
  return squeeze(gather(scores, classes, unsqueeze(target, classes)), classes);
}

// The classes of the examples, which each weigh as their class does, or nothing if it is ignored.
struct Labels {
  Labels(const Tensor& scores, const Tensor& target, const Tensor& weight, int64_t ignore_index) {
    ClassDim(scores, weight);
    if (!IsInteger(target.dtype())) Fail("a target of classes must hold integers");
    const Tensor given = to(scores.dim() == 1 ? reshape(target, {}) : target, DType::kInt64);
    counted = given != ignore_index;
    classes = where(counted, given, 0);
    weights = weight.defined() ? where(counted, nn::Pick(weight, 0, classes), 0)
                               : to(counted, scores.dtype());
  }

  Tensor Total(const Tensor& losses, const std::string& reduction) const {
    return Reduce(where(counted, losses, 0), reduction, sum(nn::Widen(weights)));
  }

  Tensor counted, classes, weights;
};

Tensor CrossEntropy(const Tensor& logits, const Tensor& target) {
  return -mean(OfClass(log_softmax(logits, ClassDim(logits)), target));
}

Tensor NllLoss(const Tensor& x, const Tensor& target, const Tensor& weight,
               const std::string& reduction, int64_t ignore_index) {
  const Labels labels(x, target, weight, ignore_index);
  return labels.Total(-OfClass(x, labels.classes) * labels.weights, reduction);
}

Tensor CrossEntropyLoss(const Tensor& logits, const Tensor& target, const Tensor& weight,
                        const std::string& reduction, int64_t ignore_index, double smoothing) {
  if (!(smoothing >= 0 && smoothing <= 1))
    Fail("label_smoothing must be in [0, 1], not ", smoothing);
  const int64_t dim = ClassDim(logits, weight);
  const Tensor logs = log_softmax(logits, dim);
  if (IsInteger(target.dtype()) && smoothing == 0)
    return nll_loss(logs, target, weight, reduction, ignore_index);
  const Tensor weighted =
      weight.defined() ? logs * nn::Trailed(weight, logits.dim() - 1 - dim) : logs;
  if (IsFloating(target.dtype())) {
    ExpectEqual(target.shape(), logits.shape(), "the shapes of the probabilities and the logits");
    const Tensor smoothed =
        target * (1 - smoothing) + full({}, smoothing, target.dtype()) / logits.size(dim);
    return Reduce(-sum(weighted * smoothed, dim), reduction);
  }
  const Labels labels(logits, target, weight, ignore_index);
  return labels.Total(
      OfClass(weighted, labels.classes) * (smoothing - 1) - mean(weighted, dim) * smoothing,
      reduction);
}

Tensor MultiMarginLoss(const Tensor& x, const Tensor& target, int64_t p, double margin,
                       const Tensor& weight, const std::string& reduction) {
  if (p != 1 && p != 2) Fail("p must be 1 or 2, not ", p);
  if (x.dim() > 2) Fail("the input needs at most 2 dimensions");
  const Tensor scores = x.dim() == 2 ? x : reshape(x, {1, x.numel()}), classes = flatten(target);
  ClassDim(scores, weight);
  const Tensor shortfall = relu(margin - unsqueeze(OfClass(scores, classes), 1) + scores);
  const Tensor others = arange(scores.size(1)) != unsqueeze(classes, 1);
  Tensor losses = mean(where(others, p == 1 ? shortfall : square(shortfall), 0), 1);
  if (weight.defined()) losses *= index_select(weight, 0, classes);
  return Reduce(reshape(losses, target.shape()), reduction);
}

Tensor MultiLabelMarginLoss(const Tensor& given, const Tensor& target,
                            const std::string& reduction) {
  if (given.dim() > 2) Fail("the input needs at most 2 dimensions");
  ExpectEqual(given.shape(), target.shape(), "the shapes of the input and the target");
  const Tensor x = nn::Widen(internal::AtLeastVector(given)),
               listed = internal::AtLeastVector(target);
  const Tensor counts = cumsum(listed < 0, -1) == 0, classes = where(counts, listed, 0);
  const Tensor is_other =
      scatter_add(zeros(x.shape(), DType::kInt64), -1, classes, to(counts, DType::kInt64)) == 0;
  const Tensor shortfall = relu(1 - unsqueeze(gather(x, -1, classes), -1) + unsqueeze(x, -2));
  const Tensor losses =
      sum(where(unsqueeze(counts, -1) && unsqueeze(is_other, -2), shortfall, 0), {-2, -1});
  return to(Reduce(losses / x.size(-1), reduction), given.dtype());
}

ISOTRACE_EARLY const CompositeOp kMultiLabelMarginLoss(
    "iso::multilabel_margin_loss(Tensor self, Tensor target, str reduction)", MultiLabelMarginLoss);

Tensor MseLoss(const Tensor& x, const Tensor& target, const std::string& reduction) {
  return Reduce(square(x - target), reduction);
}

Tensor L1Loss(const Tensor& x, const Tensor& target, const std::string& reduction) {
  return Reduce(abs(x - target), reduction);
}

Tensor SmoothL1Loss(const Tensor& x, const Tensor& target, const std::string& reduction,
                    double beta) {
  if (!(beta >= 0)) Fail("beta must be at least 0, not ", beta);
  const Tensor error = abs(x - target);
  if (beta == 0) return Reduce(error, reduction);
  return Reduce(where(error < beta, error * error * (0.5 / beta), error - 0.5 * beta), reduction);
}

Tensor HuberLoss(const Tensor& x, const Tensor& target, const std::string& reduction,
                 double delta) {
  if (!(delta > 0)) Fail("delta must be positive, not ", delta);
  return Reduce(smooth_l1_loss(x, target, "none", delta) * delta, reduction);
}

// As in ATen, a logarithm is at least -100, which keeps the loss finite.
Tensor BinaryCrossEntropy(const Tensor& x, const Tensor& target, const Tensor& weight,
                          const std::string& reduction) {
  ExpectEqual(x.shape(), target.shape(), "the shapes of the input and the target");
  const Tensor losses = (target - 1) * clamp(log1p(-x), -100) - target * clamp(log(x), -100);
  return Reduce(Weighted(losses, weight), reduction);
}

Tensor BinaryCrossEntropyWithLogits(const Tensor& x, const Tensor& target, const Tensor& weight,
                                    const Tensor& pos_weight, const std::string& reduction) {
  Tensor logs = log_sigmoid(x);
  if (pos_weight.defined()) logs *= (pos_weight - 1) * target + 1;
  return Reduce(Weighted((1 - target) * x - logs, weight), reduction);
}

Tensor KlDiv(const Tensor& x, const Tensor& target, const std::string& reduction, bool log_target) {
  if (log_target) return Reduce(exp(target) * (target - x), reduction);
  return Reduce(target * log(where(target == 0, 1, target)) - target * x, reduction);
}

Tensor PoissonNllLoss(const Tensor& x, const Tensor& target, bool log_input, bool full, double eps,
                      const std::string& reduction) {
  Tensor losses = log_input ? exp(x) - target * x : x - target * log(x + eps);
  if (full) {
    // Stirling's approximation of log(target!).
    const Tensor n = where(target > 1, target, 1);
    losses += where(target > 1, n * log(n) - n + 0.5 * log(2 * std::numbers::pi * n), 0);
  }
  return Reduce(losses, reduction);
}

Tensor SoftMarginLoss(const Tensor& x, const Tensor& target, const std::string& reduction) {
  return Reduce(to(log1p(exp(-x * target)), x.dtype()), reduction);
}

Tensor HingeEmbeddingLoss(const Tensor& x, const Tensor& target, double margin,
                          const std::string& reduction) {
  return Reduce(where(target != 1, Hinge(margin - x), 0) + where(target != -1, x, 0), reduction);
}

Tensor MarginRankingLoss(const Tensor& a, const Tensor& b, const Tensor& target, double margin,
                         const std::string& reduction) {
  return Reduce(Hinge(-target * (a - b) + margin), reduction);
}

Tensor CosineEmbeddingLoss(const Tensor& a, const Tensor& b, const Tensor& target, double margin,
                           const std::string& reduction) {
  constexpr double kEps = 1e-12;
  const Tensor cosine = sum(a * b, -1) / sqrt((sum(a * a, -1) + kEps) * (sum(b * b, -1) + kEps));
  return Reduce(where(target == 1, 1 - cosine, 0) + where(target == -1, Hinge(cosine - margin), 0),
                reduction);
}

Tensor TripletMarginLoss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                         double margin, double p, double eps, bool swap,
                         const std::string& reduction) {
  Tensor far = pairwise_distance(anchor, negative, p, eps);
  if (swap) far = minimum(far, pairwise_distance(positive, negative, p, eps));
  return Reduce(Hinge(margin + pairwise_distance(anchor, positive, p, eps) - far), reduction);
}

ISOTRACE_EARLY const CompositeOp kCrossEntropy("cross_entropy(Tensor self, Tensor target)",
                                               CrossEntropy);
ISOTRACE_EARLY const CompositeOp kNllLoss(
    "nll_loss(Tensor self, Tensor target, Tensor? weight, str reduction, int ignore_index)",
    NllLoss);
ISOTRACE_EARLY const CompositeOp kCrossEntropyLoss(
    "cross_entropy_loss(Tensor self, Tensor target, Tensor? weight, str reduction, int "
    "ignore_index, float label_smoothing)",
    CrossEntropyLoss);
ISOTRACE_EARLY const CompositeOp kMultiMarginLoss(
    "multi_margin_loss(Tensor self, Tensor target, int p, float margin, Tensor? weight, str "
    "reduction)",
    MultiMarginLoss);
ISOTRACE_EARLY const CompositeOp kMseLoss("mse_loss(Tensor self, Tensor target, str reduction)",
                                          MseLoss);
ISOTRACE_EARLY const CompositeOp kL1Loss("l1_loss(Tensor self, Tensor target, str reduction)",
                                         L1Loss);
ISOTRACE_EARLY const CompositeOp kSmoothL1Loss(
    "smooth_l1_loss(Tensor self, Tensor target, str reduction, float beta)", SmoothL1Loss);
ISOTRACE_EARLY const CompositeOp
    kHuberLoss("huber_loss(Tensor self, Tensor target, str reduction, float delta)", HuberLoss);
ISOTRACE_EARLY const CompositeOp kBinaryCrossEntropy(
    "binary_cross_entropy(Tensor self, Tensor target, Tensor? weight, str reduction)",
    BinaryCrossEntropy);
ISOTRACE_EARLY const CompositeOp kBinaryCrossEntropyWithLogits(
    "binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight, Tensor? "
    "pos_weight, str reduction)",
    BinaryCrossEntropyWithLogits);
ISOTRACE_EARLY const CompositeOp
    kKlDiv("kl_div(Tensor self, Tensor target, str reduction, bool log_target)", KlDiv);
ISOTRACE_EARLY const CompositeOp kPoissonNllLoss(
    "poisson_nll_loss(Tensor self, Tensor target, bool log_input, bool full, float eps, str "
    "reduction)",
    PoissonNllLoss);
ISOTRACE_EARLY const CompositeOp
    kSoftMarginLoss("soft_margin_loss(Tensor self, Tensor target, str reduction)", SoftMarginLoss);
ISOTRACE_EARLY const CompositeOp kHingeEmbeddingLoss(
    "hinge_embedding_loss(Tensor self, Tensor target, float margin, str reduction)",
    HingeEmbeddingLoss);
ISOTRACE_EARLY const CompositeOp kMarginRankingLoss(
    "margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin, str reduction)",
    MarginRankingLoss);
ISOTRACE_EARLY const CompositeOp kCosineEmbeddingLoss(
    "cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin, str "
    "reduction)",
    CosineEmbeddingLoss);
ISOTRACE_EARLY const CompositeOp kTripletMarginLoss(
    "triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin, float p, "
    "float eps, bool swap, str reduction)",
    TripletMarginLoss);

}  // namespace

Tensor cross_entropy(const Operand& logits, const Operand& target) {
  return Apply(kCrossEntropy, logits, target);
}

Tensor nll_loss(const Operand& log_probabilities, const Operand& target, const Operand& weight,
                std::string_view reduction, int64_t ignore_index) {
  return Apply(kNllLoss, log_probabilities, target, weight, std::string(reduction), ignore_index);
}

Tensor cross_entropy_loss(const Operand& logits, const Operand& target, const Operand& weight,
                          std::string_view reduction, int64_t ignore_index,
                          double label_smoothing) {
  return Apply(kCrossEntropyLoss, logits, target, weight, std::string(reduction), ignore_index,
               label_smoothing);
}

Tensor multi_margin_loss(const Operand& x, const Operand& target, int64_t p, double margin,
                         const Operand& weight, std::string_view reduction) {
  return Apply(kMultiMarginLoss, x, target, p, margin, weight, std::string(reduction));
}

Tensor multilabel_margin_loss(const Operand& x, const Operand& target, std::string_view reduction) {
  return Apply(kMultiLabelMarginLoss, x, target, std::string(reduction));
}

Tensor mse_loss(const Operand& x, const Operand& target, std::string_view reduction) {
  return Apply(kMseLoss, x, target, std::string(reduction));
}

Tensor l1_loss(const Operand& x, const Operand& target, std::string_view reduction) {
  return Apply(kL1Loss, x, target, std::string(reduction));
}

Tensor smooth_l1_loss(const Operand& x, const Operand& target, std::string_view reduction,
                      double beta) {
  return Apply(kSmoothL1Loss, x, target, std::string(reduction), beta);
}

Tensor huber_loss(const Operand& x, const Operand& target, std::string_view reduction,
                  double delta) {
  return Apply(kHuberLoss, x, target, std::string(reduction), delta);
}

Tensor binary_cross_entropy(const Operand& probabilities, const Operand& target,
                            const Operand& weight, std::string_view reduction) {
  return Apply(kBinaryCrossEntropy, probabilities, target, weight, std::string(reduction));
}

Tensor binary_cross_entropy_with_logits(const Operand& logits, const Operand& target,
                                        const Operand& weight, const Operand& pos_weight,
                                        std::string_view reduction) {
  return Apply(kBinaryCrossEntropyWithLogits, logits, target, weight, pos_weight,
               std::string(reduction));
}

Tensor kl_div(const Operand& log_probabilities, const Operand& target, std::string_view reduction,
              bool log_target) {
  return Apply(kKlDiv, log_probabilities, target, std::string(reduction), log_target);
}

Tensor poisson_nll_loss(const Operand& x, const Operand& target, bool log_input, bool full,
                        double eps, std::string_view reduction) {
  return Apply(kPoissonNllLoss, x, target, log_input, full, eps, std::string(reduction));
}

Tensor soft_margin_loss(const Operand& x, const Operand& target, std::string_view reduction) {
  return Apply(kSoftMarginLoss, x, target, std::string(reduction));
}

Tensor hinge_embedding_loss(const Operand& x, const Operand& target, double margin,
                            std::string_view reduction) {
  return Apply(kHingeEmbeddingLoss, x, target, margin, std::string(reduction));
}

Tensor margin_ranking_loss(const Operand& a, const Operand& b, const Operand& target, double margin,
                           std::string_view reduction) {
  return Apply(kMarginRankingLoss, a, b, target, margin, std::string(reduction));
}

Tensor cosine_embedding_loss(const Operand& a, const Operand& b, const Operand& target,
                             double margin, std::string_view reduction) {
  return Apply(kCosineEmbeddingLoss, a, b, target, margin, std::string(reduction));
}

Tensor triplet_margin_loss(const Operand& anchor, const Operand& positive, const Operand& negative,
                           double margin, double p, double eps, bool swap,
                           std::string_view reduction) {
  return Apply(kTripletMarginLoss, anchor, positive, negative, margin, p, eps, swap,
               std::string(reduction));
}

}  // namespace isotrace
