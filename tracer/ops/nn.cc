#include "isotrace/tracer/ops/nn.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A symbolic size gets a guard either way. With no example it counts as not empty.
bool IsEmptyAlong(const Tensor& x, int64_t dim) { return x.dim() > 0 && !Expect(x.size(dim) >= 1); }

// The shift keeps exp from overflowing and cancels out, so it needs no derivative.
Tensor RowMaximum(const Tensor& x, int64_t dim) { return detach(amax(x, dim, true)); }

// Sums and squares of 16-bit floats would overflow or round, so they are taken in f32.
Tensor Widen(const Tensor& x) { return to(x, PromoteTypes(x.dtype(), DType::kFloat32)); }

Tensor Shifted(const Tensor& x, int64_t dim) {
  const Tensor wide = Widen(x);
  return wide - RowMaximum(wide, dim);
}

// Checks the trailing sizes of `x` and the affine operands, and returns those dimensions.
Dims NormalizedDims(const Tensor& x, const Shape& shape, const Tensors& affine) {
  ExpectFloating(x.type());
  if (shape.empty() || std::ssize(shape) > x.dim()) Fail("cannot normalise over the shape ", shape);
  ExpectEqual(Shape(x.shape().end() - shape.size(), x.shape().end()), shape,
              "the last sizes and normalized_shape");
  for (const Tensor& operand : affine) {
    if (!operand.defined()) continue;
    ExpectSameDType(x.type(), operand.type());
    ExpectEqual(operand.shape(), shape, "the shape of the weight or bias and normalized_shape");
  }
  Dims dims(shape.size());
  std::iota(dims.begin(), dims.end(), -std::ssize(shape));
  return dims;
}

// NaN fails the comparison, and so passes through.
ISOTRACE_EARLY const CompositeOp kRelu("relu(Tensor self)",
                                       [](const Tensor& x) { return where(x <= 0, 0, x); });

ISOTRACE_EARLY const CompositeOp kLeakyRelu("leaky_relu(Tensor self, float negative_slope)",
                                            [](const Tensor& x, double slope) {
                                              return where(x <= 0, x * slope, x);
                                            });

ISOTRACE_EARLY const CompositeOp kSilu("silu(Tensor self)",
                                       [](const Tensor& x) { return x * sigmoid(x); });

ISOTRACE_EARLY const CompositeOp kGelu("gelu(Tensor self, *, str approximate)",
                                       [](const Tensor& x, const std::string& approximate) {
                                         using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
                                         ExpectFloating(x.type());
                                         if (approximate != "none" && approximate != "tanh")
                                           Fail(R"(approximate must be "none" or "tanh")");
                                         const Tensor step = approximate == "none"
                                                                 ? erf(x * (1 / sqrt2))
                                                                 : tanh(x * (x * x * 0.044715 + 1) *
                                                                        (sqrt2 * inv_sqrtpi));
                                         return x * 0.5 * (step + 1);
                                       });

ISOTRACE_EARLY const CompositeOp kSoftmax("softmax(Tensor self, int dim)",
                                          [](const Tensor& x, int64_t dim) {
                                            ExpectFloating(x.type());
                                            if (IsEmptyAlong(x, dim)) return x;
                                            const Tensor weights = exp(Shifted(x, dim));
                                            return to(weights / sum(weights, dim, true), x.dtype());
                                          });

ISOTRACE_EARLY const CompositeOp
    kLogSoftmax("log_softmax(Tensor self, int dim)", [](const Tensor& x, int64_t dim) {
      ExpectFloating(x.type());
      if (IsEmptyAlong(x, dim)) return x;
      const Tensor shifted = Shifted(x, dim);
      return to(shifted - log(sum(exp(shifted), dim, true)), x.dtype());
    });

ISOTRACE_EARLY const CompositeOp kLinear(
    "linear(Tensor input, Tensor weight, Tensor? bias)",
    [](const Tensor& x, const Tensor& weight, const Tensor& bias) {
      if (weight.dim() != 2 || x.dim() == 0)
        Fail("the weight needs 2 dimensions, and the input at least 1");
      ExpectEqual(x.size(-1), weight.size(1), "the features of the input and the weight");
      const Tensor product = matmul(x, permute(weight, {1, 0}));
      if (!bias.defined()) return product;
      ExpectSameDType(x.type(), bias.type());
      ExpectEqual(bias.shape(), {weight.size(0)}, "the shape of the bias and the output features");
      return product + bias;
    });

ISOTRACE_EARLY const CompositeOp kLayerNorm(
    "layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps)",
    [](const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias, double eps) {
      const Dims dims = NormalizedDims(x, shape, {weight, bias});
      const Tensor wide = Widen(x);
      const Tensor centred = wide - mean(wide, dims, true);
      Tensor y = centred * rsqrt(mean(centred * centred, dims, true) + eps);
      if (weight.defined()) y *= weight;
      return to(bias.defined() ? y + bias : y, x.dtype());
    });

ISOTRACE_EARLY const CompositeOp
    kRmsNorm("rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, float eps)",
             [](const Tensor& x, const Shape& shape, const Tensor& weight, double eps) {
               const Dims dims = NormalizedDims(x, shape, {weight});
               const Tensor wide = Widen(x);
               const Tensor y = wide * rsqrt(mean(wide * wide, dims, true) + eps);
               return to(weight.defined() ? y * weight : y, x.dtype());
             });

// A softmax in which a row of -inf gives zeros.
Tensor SafeSoftmax(const Tensor& x, int64_t dim) {
  ExpectFloating(x.type());
  if (IsEmptyAlong(x, dim)) return x;
  const Tensor shift = RowMaximum(x, dim);
  const Tensor all_masked = shift == -kInfinity;
  const Tensor weights = exp(Widen(x) - where(all_masked, 0, shift));
  return to(weights / where(all_masked, 1, sum(weights, dim, true)), x.dtype());
}

ISOTRACE_EARLY const CompositeOp kSafeSoftmax("safe_softmax(Tensor self, int dim)", SafeSoftmax);

Tensor MaskScores(const Tensor& scores, const Tensor& mask) {
  if (mask.dtype() != DType::kBool) ExpectSameDType(scores.type(), mask.type());
  if (mask.dim() > scores.dim())
    Fail("the mask has more dimensions than the scores ", scores.shape());
  for (int64_t dim = -mask.dim(); dim < 0; ++dim) Stretches(mask.size(dim), scores.size(dim));
  return mask.dtype() == DType::kBool ? where(mask, scores, -kInfinity) : scores + mask;
}

Tensor Attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                 bool is_causal, std::optional<double> scale) {
  ExpectFloating(query.type());
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2)
    Fail("query, key and value need at least 2 dimensions");
  const SymInt width = query.size(-1);
  if (!scale && width.is_constant()) scale = 1 / std::sqrt(static_cast<double>(width.value()));
  Tensor scores = matmul(query, transpose(key, -1, -2));
  scores *= scale ? Operand(*scale) : Operand(rsqrt(to(width, query.dtype())));
  if (mask.defined()) scores = MaskScores(scores, mask);
  if (is_causal)
    scores = MaskScores(scores, tril(ones({scores.size(-2), scores.size(-1)}, DType::kBool)));
  return matmul(Apply(kSafeSoftmax, scores, -1), value);
}

ISOTRACE_EARLY const CompositeOp kAttention(
    "scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask, bool "
    "is_causal, *, float? scale)",
    Attention);

ISOTRACE_EARLY const CompositeOp kCrossEntropy(
    "cross_entropy(Tensor self, Tensor target)", [](const Tensor& logits, const Tensor& target) {
      if (logits.dim() == 0) Fail("the logits need a dimension of classes");
      const int64_t classes = logits.dim() == 1 ? 0 : 1;
      Shape examples = logits.shape();
      examples.erase(examples.begin() + classes);
      ExpectEqual(target.shape(), examples, "the shapes of the target and the examples");
      return -mean(gather(log_softmax(logits, classes), classes, unsqueeze(target, classes)));
    });

ISOTRACE_EARLY const CompositeOp kMseLoss("mse_loss(Tensor self, Tensor target)",
                                          [](const Tensor& x, const Tensor& target) {
                                            return mean(square(x - target));
                                          });

}  // namespace

Tensor relu(const Operand& x) { return Apply(kRelu, x); }
Tensor leaky_relu(const Operand& x, double negative_slope) {
  return Apply(kLeakyRelu, x, negative_slope);
}
Tensor silu(const Operand& x) { return Apply(kSilu, x); }
Tensor gelu(const Operand& x, std::string_view approximate) {
  return Apply(kGelu, x, std::string(approximate));
}
Tensor softmax(const Operand& x, int64_t dim) { return Apply(kSoftmax, x, dim); }
Tensor log_softmax(const Operand& x, int64_t dim) { return Apply(kLogSoftmax, x, dim); }
Tensor linear(const Operand& x, const Operand& weight, const Operand& bias) {
  return Apply(kLinear, x, weight, bias);
}

Tensor layer_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight,
                  const Operand& bias, double eps) {
  return Apply(kLayerNorm, x, normalized_shape, weight, bias, eps);
}

Tensor rms_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight,
                double eps) {
  return Apply(kRmsNorm, x, normalized_shape, weight, eps);
}

Tensor scaled_dot_product_attention(const Operand& query, const Operand& key, const Operand& value,
                                    const Operand& mask, bool is_causal,
                                    std::optional<double> scale) {
  return Apply(kAttention, query, key, value, mask, is_causal, scale);
}

Tensor cross_entropy(const Operand& logits, const Operand& target) {
  return Apply(kCrossEntropy, logits, target);
}
Tensor mse_loss(const Operand& x, const Operand& target) { return Apply(kMseLoss, x, target); }

}  // namespace isotrace
