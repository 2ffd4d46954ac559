#include "isotrace/tracer/ops/nn/activations.h"

#include <numbers>
#include <string>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using nn::kInfinity, nn::Widen;

// A bound as an integer tensor takes it, so that it promotes nothing.
Operand BoundFor(const Tensor& x, const Scalar& bound) {
  if (x.dtype() == DType::kBool) Fail("it is not defined for bool");
  const bool promotes = IsFloating(bound.dtype()) && !IsFloating(x.dtype());
  return promotes ? Operand(to(bound, DType::kInt64)) : Operand(bound);
}

// NaN fails the comparison, and so passes through.
Tensor Relu(const Tensor& x) { return where(x <= 0, 0, x); }

Tensor LeakyRelu(const Tensor& x, double slope) {
  ExpectFloating(x.type());
  return where(x <= 0, x * slope, x);
}

Tensor Prelu(const Tensor& x, const Tensor& weight) {
  ExpectFloating(x.type());
  ExpectSameDType(x.type(), weight.type());
  if (weight.dim() > 1) Fail("the weight must be a scalar or a vector");
  if (weight.numel() == 1) return where(x > 0, x, x * reshape(weight, {}));
  ExpectEqual(weight.size(0), x.dim() > 1 ? x.size(1) : 1, "the numbers of slopes and channels");
  return where(x > 0, x, x * nn::Trailed(weight, x.dim() - 2));
}

Tensor Threshold(const Tensor& x, const Scalar& limit, const Scalar& value) {
  return to(where(x <= BoundFor(x, limit), BoundFor(x, value), x), x.dtype());
}

Tensor Hardtanh(const Tensor& x, const Scalar& min, const Scalar& max) {
  return to(clamp(x, BoundFor(x, min), BoundFor(x, max)), x.dtype());
}

Tensor Hardsigmoid(const Tensor& x) { return to(clamp(Widen(x) + 3, 0, 6) / 6, x.dtype()); }

Tensor Hardswish(const Tensor& x) {
  const Tensor wide = Widen(x);
  return to(wide * clamp(wide + 3, 0, 6) / 6, x.dtype());
}

Tensor Hardshrink(const Tensor& x, double lambda) {
  ExpectFloating(x.type());
  return where(abs(x) <= lambda, 0, x);
}

Tensor Softshrink(const Tensor& x, double lambda) {
  ExpectFloating(x.type());
  if (!(lambda >= 0)) Fail("lambda must be at least 0, not ", lambda);
  return x - clamp(x, -lambda, lambda);
}

// Here and in softplus, the branch that is not taken gets 0: its overflow would make the derivative
// NaN.
Tensor Elu(const Tensor& x, double alpha, double scale, double input_scale) {
  const Tensor wide = Widen(x), positive = wide > 0;
  const Tensor below = expm1(where(positive, 0, wide) * input_scale) * (alpha * scale);
  return to(where(positive, wide * scale, below), x.dtype());
}

Tensor Celu(const Tensor& x, double alpha) {
  if (alpha == 0) Fail("alpha must not be 0");
  return elu(x, alpha, 1, 1 / alpha);
}

Tensor Selu(const Tensor& x) { return elu(x, 1.6732632423543772, 1.0507009873554805); }

Tensor Softplus(const Tensor& x, double beta, double threshold) {
  const Tensor wide = Widen(x), scaled = wide * beta, large = scaled > threshold;
  return to(where(large, wide, log1p(exp(where(large, 0, scaled))) / beta), x.dtype());
}

Tensor Silu(const Tensor& x) {
  const Tensor wide = IsComplex(x.dtype()) ? x : Widen(x);
  return to(wide * sigmoid(wide), x.dtype());
}

Tensor Mish(const Tensor& x) {
  const Tensor wide = Widen(x);
  return to(wide * tanh(softplus(wide)), x.dtype());
}

Tensor Gelu(const Tensor& x, const std::string& approximate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (approximate != "none" && approximate != "tanh")
    Fail(R"(approximate must be "none" or "tanh")");
  const Tensor wide = Widen(x);
  const Tensor step = approximate == "none"
                          ? erf(wide * (1 / sqrt2))
                          : tanh(wide * (wide * wide * 0.044715 + 1) * (sqrt2 * inv_sqrtpi));
  const Tensor gate = step + 1;
  return to(wide * 0.5 * gate, x.dtype());
}

Tensor LogSigmoid(const Tensor& x) {
  const Tensor wide = Widen(x);
  return to(minimum(wide, 0) - log1p(exp(-abs(wide))), x.dtype());
}

Tensor Glu(const Tensor& x, int64_t dim) {
  if (!Expect(x.size(dim) % 2 == 0)) Fail("it cannot halve the size ", x.size(dim));
  const std::vector<Tensor> halves = split_with_sizes(Widen(x), Shape(2, x.size(dim) / 2), dim);
  return to(halves[0] * sigmoid(halves[1]), x.dtype());
}

// The shift keeps exp from overflowing and cancels out, so it needs no derivative.
Tensor RowMaximum(const Tensor& x, int64_t dim) { return detach(amax(x, dim, true)); }

Tensor Softmax(const Tensor& x, int64_t dim) {
  const Tensor wide = Widen(x);
  if (nn::IsEmptyAlong(x, dim)) return x;
  const Tensor weights = exp(wide - RowMaximum(wide, dim));
  return to(weights / sum(weights, dim, true), x.dtype());
}

Tensor LogSoftmax(const Tensor& x, int64_t dim) {
  const Tensor wide = Widen(x);
  if (nn::IsEmptyAlong(x, dim)) return x;
  const Tensor shifted = wide - RowMaximum(wide, dim);
  return to(shifted - log(sum(exp(shifted), dim, true)), x.dtype());
}

Tensor SafeSoftmax(const Tensor& x, int64_t dim) {
  const Tensor wide = Widen(x);
  if (nn::IsEmptyAlong(x, dim)) return x;
  const Tensor shift = RowMaximum(wide, dim);
  const Tensor all_masked = shift == -kInfinity;
  const Tensor weights = exp(wide - where(all_masked, 0, shift));
  return to(weights / where(all_masked, 1, sum(weights, dim, true)), x.dtype());
}

ISOTRACE_EARLY const CompositeOp kRelu("relu(Tensor self)", Relu, nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp kRelu6("relu6(Tensor self)",
                                        [](const Tensor& x) { return Hardtanh(x, 0, 6); });
ISOTRACE_EARLY const CompositeOp kLeakyRelu("leaky_relu(Tensor self, float negative_slope)",
                                            LeakyRelu);
ISOTRACE_EARLY const CompositeOp kPrelu("prelu(Tensor self, Tensor weight)", Prelu);
ISOTRACE_EARLY const CompositeOp
    kThreshold("threshold(Tensor self, Scalar threshold, Scalar value)", Threshold);
ISOTRACE_EARLY const CompositeOp kHardtanh("hardtanh(Tensor self, Scalar min_val, Scalar max_val)",
                                           Hardtanh);
ISOTRACE_EARLY const CompositeOp kHardsigmoid("hardsigmoid(Tensor self)", Hardsigmoid);
ISOTRACE_EARLY const CompositeOp kHardswish("hardswish(Tensor self)", Hardswish);
ISOTRACE_EARLY const CompositeOp kHardshrink("hardshrink(Tensor self, float lambd)", Hardshrink);
ISOTRACE_EARLY const CompositeOp kSoftshrink("softshrink(Tensor self, float lambd)", Softshrink);
ISOTRACE_EARLY const CompositeOp
    kElu("elu(Tensor self, float alpha, float scale, float input_scale)", Elu);
ISOTRACE_EARLY const CompositeOp kCelu("celu(Tensor self, float alpha)", Celu);
ISOTRACE_EARLY const CompositeOp kSelu("selu(Tensor self)", Selu);
ISOTRACE_EARLY const CompositeOp kSilu("silu(Tensor self)", Silu, nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp kMish("mish(Tensor self)", Mish);
ISOTRACE_EARLY const CompositeOp kGelu("gelu(Tensor self, *, str approximate)", Gelu,
                                       nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp kSoftplus("softplus(Tensor self, float beta, float threshold)",
                                           Softplus);
ISOTRACE_EARLY const CompositeOp kLogSigmoid("log_sigmoid(Tensor self)", LogSigmoid);
ISOTRACE_EARLY const CompositeOp kGlu("glu(Tensor self, int dim)", Glu);
ISOTRACE_EARLY const CompositeOp kSoftmax("softmax(Tensor self, int dim)", Softmax,
                                          nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp kLogSoftmax("log_softmax(Tensor self, int dim)", LogSoftmax,
                                             nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp kSafeSoftmax("safe_softmax(Tensor self, int dim)", SafeSoftmax,
                                              nn::kCompilesEagerly);

}  // namespace

Tensor relu(const Operand& x) { return Apply(kRelu, x); }
Tensor relu6(const Operand& x) { return Apply(kRelu6, x); }
Tensor leaky_relu(const Operand& x, double negative_slope) {
  return Apply(kLeakyRelu, x, negative_slope);
}
Tensor prelu(const Operand& x, const Operand& weight) { return Apply(kPrelu, x, weight); }
Tensor threshold(const Operand& x, const Scalar& limit, const Scalar& value) {
  return Apply(kThreshold, x, limit, value);
}
Tensor hardtanh(const Operand& x, const Scalar& min, const Scalar& max) {
  return Apply(kHardtanh, x, min, max);
}
Tensor hardsigmoid(const Operand& x) { return Apply(kHardsigmoid, x); }
Tensor hardswish(const Operand& x) { return Apply(kHardswish, x); }
Tensor hardshrink(const Operand& x, double lambda) { return Apply(kHardshrink, x, lambda); }
Tensor softshrink(const Operand& x, double lambda) { return Apply(kSoftshrink, x, lambda); }
Tensor elu(const Operand& x, double alpha, double scale, double input_scale) {
  return Apply(kElu, x, alpha, scale, input_scale);
}
Tensor celu(const Operand& x, double alpha) { return Apply(kCelu, x, alpha); }
Tensor selu(const Operand& x) { return Apply(kSelu, x); }
Tensor silu(const Operand& x) { return Apply(kSilu, x); }
Tensor mish(const Operand& x) { return Apply(kMish, x); }
Tensor gelu(const Operand& x, std::string_view approximate) {
  return Apply(kGelu, x, std::string(approximate));
}
Tensor softplus(const Operand& x, double beta, double threshold) {
  return Apply(kSoftplus, x, beta, threshold);
}
Tensor log_sigmoid(const Operand& x) { return Apply(kLogSigmoid, x); }
Tensor glu(const Operand& x, int64_t dim) { return Apply(kGlu, x, dim); }
Tensor softmax(const Operand& x, int64_t dim) { return Apply(kSoftmax, x, dim); }
Tensor log_softmax(const Operand& x, int64_t dim) { return Apply(kLogSoftmax, x, dim); }
Tensor safe_softmax(const Operand& x, int64_t dim) { return Apply(kSafeSoftmax, x, dim); }

}  // namespace isotrace
