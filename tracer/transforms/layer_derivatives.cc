// Reverse rules for the composites that dominate training. Opening them would be right too, but
// with a rule the forward op stays whole for the back end, and the backward ops need only its
// operands and result rather than every intermediate.
#include <numbers>
#include <numeric>
#include <string_view>

#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/transforms/helpers.h"
#include "isotrace/tracer/transforms/registry.h"

namespace isotrace::transforms {
namespace {

// Reads the result, so that the input can vanish into a fused matmul.
Tensors Relu(const VjpCall& c) { return {where(c.result() <= 0, 0, c.cotangent())}; }

Tensors Silu(const VjpCall& c) {
  const Tensor gate = sigmoid(c.input(0));
  return {c.cotangent() * (gate * (c.input(0) * (1 - gate) + 1))};
}

// gelu(x) is x * (step(x) + 1) / 2.
Tensors Gelu(const VjpCall& c) {
  constexpr double kPeakSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  const Tensor& x = c.input(0);
  const Tensor squared = x * x;
  const bool exact = c.attr("approximate").string() == "none";
  const Tensor step = exact ? erf(x * (1 / std::numbers::sqrt2))
                            : tanh(x * (squared * (kCubic * kPeakSlope) + kPeakSlope));
  const Tensor bell =
      exact ? exp(squared * -0.5) : (1 - step * step) * (squared * (3 * kCubic) + 1);
  return {c.cotangent() * (x * bell * (kPeakSlope / 2) + (step * 0.5 + 0.5))};
}

Tensors Softmax(const VjpCall& c) {
  const Tensor &y = c.result(), &g = c.cotangent();
  return {y * (g - sum(g * y, c.attr("dim").integer(), true))};
}

Tensors LogSoftmax(const VjpCall& c) {
  const Tensor total = sum(c.cotangent(), c.attr("dim").integer(), true);
  return {c.cotangent() - exp(c.result()) * total};
}

Tensors CrossEntropy(const VjpCall& c) {
  const Tensor &logits = c.input(0), &target = c.input(1);
  const int64_t classes = logits.dim() == 1 ? 0 : 1;
  const SymInt count = logits.size(classes);
  // Comparing floats, which are exact up to 2^24, lets a back end fuse the whole rule.
  const DType label = IsKnown(count <= 1 << 24) ? DType::kFloat32 : DType::kInt64;
  const Tensor labels =
      ReshapeTo(arange(count, label), Concat({count}, Shape(logits.dim() - 1 - classes, 1)));
  const Tensor is_target = labels == to(unsqueeze(target, classes), label);
  // The forward op has this log_softmax too, so a compiler computes it once.
  const Tensor error = exp(log_softmax(logits, classes)) - is_target;
  return {error * (c.cotangent() / target.numel()), Tensor()};
}

Tensors LinearLayer(const VjpCall& c) {
  const Tensor& g = c.cotangent();
  return ForNeeded(c, [&](size_t operand) {
    if (operand == 0) return matmul(g, c.input(1));
    if (operand == 2) return g;  // The tape sums over what was broadcast.
    const Tensor columns = transpose(AsRows(g), 0, 1);
    return matmul(columns, AsRows(c.input(0)));
  });
}

// layer_norm if `kCentred`, and otherwise rms_norm. The statistics are cheaper to compute again,
// within the same pass over each row, than to keep.
template <bool kCentred>
Tensors Norm(const VjpCall& c) {
  const Tensor &weight = c.input(1), &g = c.cotangent();
  Dims dims(c.attr("normalized_shape").shape().size());
  std::iota(dims.begin(), dims.end(), -std::ssize(dims));
  const auto centre = [&](const Tensor& x) { return kCentred ? x - mean(x, dims, true) : x; };
  Tensor scale, normal;
  if (c.needed[0] || c.needed[1]) {
    const Tensor centred = centre(c.input(0));
    scale = rsqrt(mean(centred * centred, dims, true) + c.attr("eps").real());
    normal = centred * scale;
  }
  return ForNeeded(c, [&](size_t operand) {
    if (operand != 0) return operand == 1 ? g * normal : g;
    const Tensor weighted = weight.defined() ? g * weight : g;
    const Tensor along = normal * mean(weighted * normal, dims, true);
    return (centre(weighted) - along) * scale;
  });
}

// One concatenation, rather than a sum of padded parts.
Tensors Split(const VjpCall& c) {
  if (c.results.size() == 1) return c.cotangents;
  return {cat(ToLeaves(FillZeros(c.cotangents, c.results)), c.attr("dim").integer())};
}

// Elements that share a place are copies of one maximum, and as in ATen each has its gradient.
Tensors Unpool(const VjpCall& c) {
  const int64_t first = -std::ssize(c.attr("output_size").shape());
  const Tensor picked = gather(flatten(c.cotangent(), first), -1, flatten(c.input(1), first));
  return {reshape(picked, c.input(0).shape()), Tensor()};
}

}  // namespace

void AddLayerDerivatives(RuleTable& table) {
  const auto add = [&](std::string_view name, Tensors (*vjp)(const VjpCall&)) {
    table[&Op::Named(name)].vjp = vjp;
  };
  add("relu", Relu);
  add("silu", Silu);
  add("gelu", Gelu);
  add("softmax", Softmax);
  add("safe_softmax", Softmax);
  add("log_softmax", LogSoftmax);
  add("cross_entropy", CrossEntropy);
  add("linear", LinearLayer);
  add("layer_norm", Norm<true>);
  add("rms_norm", Norm<false>);
  add("max_unpool2d", Unpool);
  add("max_unpool3d", Unpool);
  add("chunk", Split);
  add("split_with_sizes", Split);
}

}  // namespace isotrace::transforms
