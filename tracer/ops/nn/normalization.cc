#include "isotrace/tracer/ops/nn/normalization.h"

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/complex.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using internal::DimRange, nn::Trailed, nn::Widen;

void ExpectParameters(const Tensor& x, const Tensors& parameters, const Shape& shape,
                      const char* what) {
  ExpectFloating(x.type());
  for (const Tensor& parameter : parameters) {
    if (!parameter.defined()) continue;
    if (parameter.dtype() != PromoteTypes(x.dtype(), DType::kFloat32))
      ExpectSameDType(x.type(), parameter.type());
    ExpectEqual(parameter.shape(), shape, what);
  }
}

// Checks the trailing sizes of `x` and the affine operands, and returns those dimensions.
Dims NormalizedDims(const Tensor& x, const Shape& shape, const Tensors& affine) {
  if (shape.empty() || std::ssize(shape) > x.dim()) Fail("cannot normalise over the shape ", shape);
  ExpectEqual(nn::LastSizes(x, std::ssize(shape)), shape, "the last sizes and normalized_shape");
  ExpectParameters(x, affine, shape, "the shape of the weight or bias and normalized_shape");
  return DimRange(-std::ssize(shape), 0);
}

void ExpectPerChannel(const Tensor& x, const Tensors& parameters) {
  if (x.dim() < 2) Fail("the input must be [batch, channels, ...]");
  ExpectParameters(x, parameters, {x.size(1)}, "the shape of a parameter and the channels");
}

Dims AllBut(const Tensor& x, int64_t dim) {
  Dims dims = DimRange(0, x.dim());
  dims.erase(dims.begin() + WrapDim(dim, x.dim()));
  return dims;
}

// Lines a vector up with the channels of `x`.
Tensor ForChannels(const Tensor& x, const Tensor& values) {
  return values.defined() ? Trailed(Widen(values), x.dim() - 2) : values;
}

// The results are at least f32, and the statistics keep `dims`.
Normalized Standardize(const Tensor& x, const Dims& dims, double eps) {
  const Tensor wide = Widen(x), centre = mean(wide, dims, true), centred = wide - centre;
  const Tensor rstd = rsqrt(mean(centred * centred, dims, true) + eps);
  return {centred * rstd, centre, rstd};
}

Tensor Affine(Tensor y, const Tensor& weight, const Tensor& bias, DType dtype) {
  if (weight.defined()) y *= weight;
  return to(bias.defined() ? y + bias : y, dtype);
}

// The dtype of the parameters, which ATen gives to statistics and to their gradients.
DType ParameterType(const Tensor& x, const Tensor& weight, const Tensor& bias = {}) {
  return (weight.defined() ? weight : bias.defined() ? bias : x).dtype();
}

// The gradient of Standardize's input, from that of its output `normal`.
Tensor StandardizeBackward(const Tensor& grad, const Tensor& normal, const Tensor& rstd,
                           const Dims& dims) {
  return (grad - mean(grad, dims, true) - normal * mean(grad * normal, dims, true)) * rstd;
}

Tensor LayerNorm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias,
                 double eps) {
  const Dims dims = NormalizedDims(x, shape, {weight, bias});
  return Affine(Standardize(x, dims, eps).output, weight, bias, x.dtype());
}

Tensor RmsNorm(const Tensor& x, const Shape& shape, const Tensor& weight, double eps) {
  // Only the sizes of complex operands can be checked as those of real ones are.
  const auto as_real = [](const Tensor& z) {
    return z.defined() && IsComplex(z.dtype()) ? real(z) : z;
  };
  const Dims dims = NormalizedDims(as_real(x), shape, {as_real(weight)});
  const Tensor wide = IsComplex(x.dtype()) ? x : Widen(x);
  const Tensor y = wide * rsqrt(mean(wide * wide, dims, true) + eps);
  return IsComplex(x.dtype()) ? (weight.defined() ? y * weight : y)
                              : Affine(y, weight, {}, x.dtype());
}

// The output is an ordinary layer_norm, which is all that is left if the statistics go unused.
Tensors NativeLayerNorm(const Tensor& x, const Shape& shape, const Tensor& weight,
                        const Tensor& bias, double eps) {
  const Normalized parts = Standardize(x, NormalizedDims(x, shape, {weight, bias}), eps);
  const DType dtype = ParameterType(x, weight, bias);
  // ATen takes the mean of nothing to be 0.
  const Tensor centre = NumElements(shape).Is(0) ? zeros_like(parts.mean) : parts.mean;
  return {layer_norm(x, shape, weight, bias, eps), to(centre, dtype), to(parts.rstd, dtype)};
}

Tensors LayerNormBackward(const Tensor& grad, const Tensor& x, const Shape& shape,
                          const Tensor& centre, const Tensor& rstd, const Tensor& weight) {
  const Dims dims = NormalizedDims(x, shape, {weight});
  ExpectEqual(grad.shape(), x.shape(), "the shapes of the gradient and the input");
  Shape rows(x.shape().begin(), x.shape().end() - shape.size());
  rows.resize(x.dim(), 1);
  const Tensor g = Widen(grad), scale = reshape(rstd, rows);
  const Tensor normal = (Widen(x) - reshape(centre, rows)) * scale;
  const DType dtype = ParameterType(x, weight);
  return {
      to(StandardizeBackward(weight.defined() ? g * weight : g, normal, scale, dims), x.dtype()),
      to(sum_to_size(g * normal, shape), dtype), to(sum_to_size(g, shape), dtype)};
}

// As [batch, groups, the rest].
Tensor Grouped(const Tensor& x, const SymInt& groups) {
  if (!Expect(groups >= 1) || !Expect(x.size(1) % groups == 0))
    Fail(x.size(1), " channels do not divide into ", groups, " groups");
  return reshape(
      x, {x.size(0), groups, x.size(1) / groups * NumElements(nn::LastSizes(x, x.dim() - 2))});
}

Tensors NativeGroupNorm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
                        double eps) {
  ExpectPerChannel(x, {weight, bias});
  const Normalized parts = Standardize(Grouped(x, groups), {-1}, eps);
  const DType dtype = ParameterType(x, weight, bias);
  return {Affine(reshape(parts.output, x.shape()), ForChannels(x, weight), ForChannels(x, bias),
                 x.dtype()),
          to(flatten(parts.mean, 1), dtype), to(flatten(parts.rstd, 1), dtype)};
}

Tensors GroupNormBackward(const Tensor& grad, const Tensor& x, const Tensor& centre,
                          const Tensor& rstd, const Tensor& weight) {
  ExpectPerChannel(x, {weight});
  ExpectEqual(grad.shape(), x.shape(), "the shapes of the gradient and the input");
  const SymInt groups = centre.size(-1);
  const Shape rows = {x.size(0), groups, 1};
  const Tensor g = Widen(grad), scale = reshape(rstd, rows);
  const Tensor normal = (Grouped(Widen(x), groups) - reshape(centre, rows)) * scale;
  const Tensor weighted = Grouped(weight.defined() ? g * ForChannels(x, weight) : g, groups);
  const DType dtype = ParameterType(x, weight);
  return {to(reshape(StandardizeBackward(weighted, normal, scale, {-1}), x.shape()), x.dtype()),
          to(sum(g * reshape(normal, x.shape()), AllBut(x, 1)), dtype),
          to(sum(g, AllBut(x, 1)), dtype)};
}

Dims SpatialDims(const Tensor& x) {
  if (x.dim() < 3) Fail("the input must be [batch, channels, spatial...]");
  return DimRange(2, x.dim());
}

Tensor InstanceNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  ExpectPerChannel(x, {weight, bias});
  return Affine(Standardize(x, SpatialDims(x), eps).output, ForChannels(x, weight),
                ForChannels(x, bias), x.dtype());
}

// One scale and one shift for each channel, which a compiler can fold into the layer before.
Tensor BatchNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& centre,
                 const Tensor& variance, double eps) {
  ExpectPerChannel(x, {weight, bias, centre, variance});
  Tensor scale = rsqrt(Widen(variance) + eps);
  if (weight.defined()) scale *= weight;
  const Tensor shift = bias.defined() ? bias - centre * scale : -(centre * scale);
  return Affine(Widen(x), ForChannels(x, scale), ForChannels(x, shift), x.dtype());
}

Tensors NativeBatchNorm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  ExpectPerChannel(x, {weight, bias});
  const Normalized parts = Standardize(x, AllBut(x, 1), eps);
  const DType dtype = ParameterType(x, weight, bias);
  return {Affine(parts.output, ForChannels(x, weight), ForChannels(x, bias), x.dtype()),
          to(flatten(parts.mean), dtype), to(flatten(parts.rstd), dtype)};
}

// With `per_example`, the batch's statistics are the means of those of its examples.
Tensors UpdateStatistics(const Tensor& x, const Tensor& centre, const Tensor& variance,
                         double momentum, bool per_example) {
  ExpectPerChannel(x, {centre, variance});
  const auto blend = [&](const Tensor& running, const Tensor& seen) {
    return to(Widen(running) * (1 - momentum) + detach(seen) * momentum, running.dtype());
  };
  const Tensor wide = Widen(x);
  // These are the steps of Standardize, for a compiler to merge, and not the safer ones of `var`.
  const Dims dims = per_example ? SpatialDims(x) : AllBut(x, 1);
  const Tensor centred = wide - mean(wide, dims, true);
  SymInt count = 1;
  for (const int64_t dim : dims) count *= x.size(dim);
  Tensor spread = sum(centred * centred, dims) / sym_max(count - 1, 0);
  if (per_example) spread = mean(spread, 0);
  return {blend(centre, mean(wide, AllBut(x, 1))), blend(variance, spread)};
}

Tensor NormExceptDim(const Tensor& v, int64_t order, int64_t dim) {
  const auto p = static_cast<double>(order);
  if (dim == -1) return to(linalg_vector_norm(Widen(v), p, {}), v.dtype());
  // The extra dimension keeps the list from being empty, which would mean all of them.
  const Tensor wide = unsqueeze(Widen(v), -1);
  return to(squeeze(linalg_vector_norm(wide, p, AllBut(wide, WrapDim(dim, v.dim())), true), -1),
            v.dtype());
}

Tensor WeightNorm(const Tensor& v, const Tensor& g, int64_t dim) {
  const Tensor wide = Widen(v);
  return to(wide * (g / norm_except_dim(wide, 2, dim)), v.dtype());
}

ISOTRACE_EARLY const CompositeOp kLayerNorm(
    "layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps)",
    LayerNorm, nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp
    kRmsNorm("rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, float eps)",
             RmsNorm, nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp kNativeLayerNorm(
    "native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, "
    "float eps) -> Tensor[]",
    NativeLayerNorm);
ISOTRACE_EARLY const CompositeOp kLayerNormBackward(
    "native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, Tensor "
    "mean, Tensor rstd, Tensor? weight) -> Tensor[]",
    LayerNormBackward);
ISOTRACE_EARLY const CompositeOp
    kGroupNorm("group_norm(Tensor input, int num_groups, Tensor? weight, Tensor? bias, float eps)",
               [](const OpCall& call) { return OpFunction(NativeGroupNorm)(call)[0]; });
ISOTRACE_EARLY const CompositeOp kNativeGroupNorm(
    "native_group_norm(Tensor input, int group, Tensor? weight, Tensor? bias, float eps) -> "
    "Tensor[]",
    NativeGroupNorm);
ISOTRACE_EARLY const CompositeOp kGroupNormBackward(
    "native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, Tensor? "
    "weight) -> Tensor[]",
    GroupNormBackward);
ISOTRACE_EARLY const CompositeOp kInstanceNorm(
    "instance_norm(Tensor input, Tensor? weight, Tensor? bias, float eps)", InstanceNorm);
ISOTRACE_EARLY const CompositeOp kBatchNorm(
    "batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor running_mean, Tensor "
    "running_var, float eps)",
    BatchNorm);
ISOTRACE_EARLY const CompositeOp kNativeBatchNorm(
    "native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, float eps) -> Tensor[]",
    NativeBatchNorm);
ISOTRACE_EARLY const CompositeOp kUpdateStatistics(
    "batch_norm_update_stats(Tensor input, Tensor running_mean, Tensor running_var, float "
    "momentum, *, bool per_example) -> Tensor[]",
    UpdateStatistics);
ISOTRACE_EARLY const CompositeOp kNormExceptDim("norm_except_dim(Tensor v, int pow, int dim)",
                                                NormExceptDim);
ISOTRACE_EARLY const CompositeOp kWeightNorm("weight_norm(Tensor v, Tensor g, int dim)",
                                             WeightNorm);

}  // namespace

Tensor layer_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight,
                  const Operand& bias, double eps) {
  return Apply(kLayerNorm, x, normalized_shape, weight, bias, eps);
}

Tensor rms_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight,
                double eps) {
  return Apply(kRmsNorm, x, normalized_shape, weight, eps);
}

Normalized native_layer_norm(const Operand& x, const Shape& normalized_shape, const Operand& weight,
                             const Operand& bias, double eps) {
  const Tensors results = ApplyAll(kNativeLayerNorm, x, normalized_shape, weight, bias, eps);
  return {results[0], results[1], results[2]};
}

LayerGradients native_layer_norm_backward(const Operand& grad, const Operand& x,
                                          const Shape& normalized_shape, const Operand& mean,
                                          const Operand& rstd, const Operand& weight) {
  const Tensors results =
      ApplyAll(kLayerNormBackward, grad, x, normalized_shape, mean, rstd, weight);
  return {results[0], results[1], results[2]};
}

Tensor group_norm(const Operand& x, int64_t groups, const Operand& weight, const Operand& bias,
                  double eps) {
  return Apply(kGroupNorm, x, groups, weight, bias, eps);
}

Normalized native_group_norm(const Operand& x, int64_t groups, const Operand& weight,
                             const Operand& bias, double eps) {
  const Tensors results = ApplyAll(kNativeGroupNorm, x, groups, weight, bias, eps);
  return {results[0], results[1], results[2]};
}

LayerGradients native_group_norm_backward(const Operand& grad, const Operand& x,
                                          const Operand& mean, const Operand& rstd,
                                          const Operand& weight) {
  const Tensors results = ApplyAll(kGroupNormBackward, grad, x, mean, rstd, weight);
  return {results[0], results[1], results[2]};
}

Tensor instance_norm(const Operand& x, const Operand& weight, const Operand& bias, double eps) {
  return Apply(kInstanceNorm, x, weight, bias, eps);
}

Tensor batch_norm(const Operand& x, const Operand& weight, const Operand& bias,
                  const Operand& running_mean, const Operand& running_var, double eps) {
  return Apply(kBatchNorm, x, weight, bias, running_mean, running_var, eps);
}

Normalized native_batch_norm(const Operand& x, const Operand& weight, const Operand& bias,
                             double eps) {
  const Tensors results = ApplyAll(kNativeBatchNorm, x, weight, bias, eps);
  return {results[0], results[1], results[2]};
}

RunningStatistics batch_norm_update_stats(const Operand& x, const Operand& running_mean,
                                          const Operand& running_var, double momentum) {
  const Tensors results =
      ApplyAll(kUpdateStatistics, x, running_mean, running_var, momentum, false);
  return {results[0], results[1]};
}

RunningStatistics instance_norm_update_stats(const Operand& x, const Operand& running_mean,
                                             const Operand& running_var, double momentum) {
  const Tensors results = ApplyAll(kUpdateStatistics, x, running_mean, running_var, momentum, true);
  return {results[0], results[1]};
}

Tensor norm_except_dim(const Operand& v, int64_t order, int64_t dim) {
  return Apply(kNormExceptDim, v, order, dim);
}
Tensor weight_norm(const Operand& v, const Operand& g, int64_t dim) {
  return Apply(kWeightNorm, v, g, dim);
}

}  // namespace isotrace
