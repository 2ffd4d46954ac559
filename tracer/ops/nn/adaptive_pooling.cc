#include "isotrace/tracer/ops/nn/adaptive_pooling.h"

#include <array>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"
#include "isotrace/tracer/ops/nn/windows.h"

namespace isotrace {
namespace {

using internal::ToPair;

// `output_size` for each spatial dimension of `x`, which it checks.
Shape OutputSizes(const Tensor& x, int64_t rank, const Shape& given) {
  nn::ExpectImage(x, rank);
  Shape sizes = given.size() == 1 ? Shape(rank, given[0]) : given;
  if (std::ssize(sizes) != rank) Fail("output_size needs ", rank, " values, not ", given);
  ExpectValidShape(sizes);
  for (int64_t dim = x.dim() - rank; dim < x.dim(); ++dim) {
    if (nn::IsEmptyAlong(x, dim)) Fail("dimension ", dim, " is empty");
  }
  return sizes;
}

std::vector<nn::Windows> AdaptiveAxes(const Tensor& x, const Shape& counts) {
  std::vector<nn::Windows> axes;
  for (int64_t dim = -std::ssize(counts); dim < 0; ++dim) {
    const SymInt size = x.size(dim), count = counts.end()[dim], parts = sym_max(count, 1);
    const SymInt longest = IsKnown(size % parts == 0) ? size / parts : size / parts + 2;
    const Tensor scaled = unsqueeze(arange(count) * size, 1);
    const Tensor starts = floor_divide(scaled, parts);
    axes.push_back(
        nn::Windows::At(squeeze(starts, 1), (starts + arange(longest)) * parts < scaled + size));
  }
  return axes;
}

Tensor WindowSizes(const std::vector<nn::Windows>& axes) {
  Tensor product = full({}, 1);
  for (const nn::Windows& windows : axes) product = unsqueeze(product, -1) * sum(windows.inside, 1);
  return product;
}

bool IsGlobal(const Shape& counts) { return SameShape(counts, Shape(counts.size(), 1)); }

// The kernel of the ordinary pooling that has the same windows. Empty if there is none.
Dims EvenKernel(const Tensor& x, const Shape& counts) {
  Dims kernel;
  for (int64_t dim = -std::ssize(counts); dim < 0; ++dim) {
    const SymInt size = x.size(dim), count = counts.end()[dim];
    if (!size.is_constant() || !count.is_constant() || count == 0 || size % count != 0) return {};
    kernel.push_back((size / count).value());
  }
  return kernel;
}

Tensor Average(const Tensor& x, const Shape& counts) {
  const int64_t rank = std::ssize(counts);
  ExpectFloating(x.type());
  if (SameShape(nn::LastSizes(x, rank), counts)) return x;
  if (IsGlobal(counts)) return mean(x, internal::DimRange(-rank, 0), true);
  if (const Dims kernel = EvenKernel(x, counts); !kernel.empty())
    return std::array{avg_pool1d, avg_pool2d, avg_pool3d}[rank - 1](x, kernel, {}, 0, false, true,
                                                                    {});
  const std::vector<nn::Windows> axes = AdaptiveAxes(x, counts);
  return to(nn::WindowSums(nn::Widen(x), axes) / WindowSizes(axes), x.dtype());
}

Tensor AverageBackward(const Tensor& grad, const Tensor& x, int64_t rank) {
  if (grad.dim() != x.dim()) Fail("the gradient and the input need the same rank");
  nn::ExpectImage(x, rank);
  const std::vector<nn::Windows> axes =
      AdaptiveAxes(x, OutputSizes(x, rank, nn::LastSizes(grad, rank)));
  Tensor g = nn::Widen(grad) / WindowSizes(axes);
  for (int64_t dim = -rank; dim < 0; ++dim) {
    const nn::Windows& windows = axes.end()[dim];
    const Tensor each = unsqueeze(g, dim);
    g = windows.Spread(expand(each, nn::Resized(each, dim, windows.taps)), dim, x.size(dim));
  }
  ExpectEqual(g.shape(), x.shape(), "the shapes of the input's gradient and the input");
  return to(g, grad.dtype());
}

Tensors Maximum(const Tensor& x, const Shape& counts) {
  const int64_t rank = std::ssize(counts);
  Tensors results = nn::WindowMaxima(x, AdaptiveAxes(x, counts));
  if (IsGlobal(counts)) {
    results[0] = amax(x, internal::DimRange(-rank, 0), true);
  } else if (const Dims kernel = EvenKernel(x, counts); !kernel.empty()) {
    results[0] =
        std::array{max_pool1d, max_pool2d, max_pool3d}[rank - 1](x, kernel, {}, 0, 1, false);
  }
  return results;
}

CompositeOp AverageOp(int64_t rank) {
  return {absl::StrCat("adaptive_avg_pool", rank, "d(Tensor self, SymInt[] output_size)"),
          [rank](const Tensor& x, const Shape& sizes) {
            return Average(x, OutputSizes(x, rank, sizes));
          }};
}

CompositeOp MaximumOp(int64_t rank) {
  return {
      absl::StrCat("adaptive_max_pool", rank, "d(Tensor self, SymInt[] output_size) -> Tensor[]"),
      [rank](const Tensor& x, const Shape& sizes) {
        return Maximum(x, OutputSizes(x, rank, sizes));
      }};
}

CompositeOp AverageBackwardOp(int64_t rank) {
  return {absl::StrCat("adaptive_avg_pool", rank, "d_backward(Tensor grad_output, Tensor self)"),
          [rank](const Tensor& grad, const Tensor& x) { return AverageBackward(grad, x, rank); }};
}

ISOTRACE_EARLY const CompositeOp kAdaptiveAvgPool1d = AverageOp(1);
ISOTRACE_EARLY const CompositeOp kAdaptiveAvgPool2d = AverageOp(2);
ISOTRACE_EARLY const CompositeOp kAdaptiveAvgPool3d = AverageOp(3);
ISOTRACE_EARLY const CompositeOp kAdaptiveMaxPool1d = MaximumOp(1);
ISOTRACE_EARLY const CompositeOp kAdaptiveMaxPool2d = MaximumOp(2);
ISOTRACE_EARLY const CompositeOp kAdaptiveMaxPool3d = MaximumOp(3);
ISOTRACE_EARLY const CompositeOp kAdaptiveAvgPool2dBackward = AverageBackwardOp(2);
ISOTRACE_EARLY const CompositeOp kAdaptiveAvgPool3dBackward = AverageBackwardOp(3);

}  // namespace

Tensor adaptive_avg_pool1d(const Operand& x, const Shape& output_size) {
  return Apply(kAdaptiveAvgPool1d, x, output_size);
}

Tensor adaptive_avg_pool2d(const Operand& x, const Shape& output_size) {
  return Apply(kAdaptiveAvgPool2d, x, output_size);
}

Tensor adaptive_avg_pool3d(const Operand& x, const Shape& output_size) {
  return Apply(kAdaptiveAvgPool3d, x, output_size);
}

std::pair<Tensor, Tensor> adaptive_max_pool1d(const Operand& x, const Shape& output_size) {
  return ToPair(ApplyAll(kAdaptiveMaxPool1d, x, output_size));
}

std::pair<Tensor, Tensor> adaptive_max_pool2d(const Operand& x, const Shape& output_size) {
  return ToPair(ApplyAll(kAdaptiveMaxPool2d, x, output_size));
}

std::pair<Tensor, Tensor> adaptive_max_pool3d(const Operand& x, const Shape& output_size) {
  return ToPair(ApplyAll(kAdaptiveMaxPool3d, x, output_size));
}

Tensor adaptive_avg_pool2d_backward(const Operand& grad, const Operand& x) {
  return Apply(kAdaptiveAvgPool2dBackward, grad, x);
}

Tensor adaptive_avg_pool3d_backward(const Operand& grad, const Operand& x) {
  return Apply(kAdaptiveAvgPool3dBackward, grad, x);
}

}  // namespace isotrace
