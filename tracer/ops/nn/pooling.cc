#include "isotrace/tracer/ops/nn/pooling.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"
#include "isotrace/tracer/ops/nn/windows.h"

namespace isotrace {
namespace {

using internal::ToPair, nn::PerDimension;

// The windows over the last `rank` dimensions of a shape.
class Pool {
 public:
  Pool(int64_t rank, const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
       const Dims& dilation, bool ceil_mode)
      : rank_(rank),
        kernel_(PerDimension(kernel, rank, 1, "kernel_size")),
        stride_(PerDimension(stride.empty() ? kernel : stride, rank, 1, "stride")),
        padding_(PerDimension(padding, rank, 0, "padding")),
        dilation_(PerDimension(dilation, rank, 1, "dilation")) {
    nn::ExpectImage(x, rank);
    sizes_ = nn::LastSizes(x, rank);
    for (int64_t i = 0; i < rank; ++i) {
      if (padding_[i] > kernel_[i] / 2) Fail("the padding must be at most half of the kernel size");
      if (!Expect(sizes_[i] >= 1)) Fail("dimension ", x.dim() - rank + i, " is empty");
      const int64_t extent = (kernel_[i] - 1) * dilation_[i] + 1;
      const SymInt padded = sizes_[i] + 2 * padding_[i], last_start = padded - extent;
      // A window that is cut short must still start before the padding at the end.
      const int64_t slack = ceil_mode ? std::min(stride_[i], extent - padding_[i]) - 1 : 0;
      if (!Expect(last_start + slack >= 0))
        Fail("a window of ", extent, " exceeds the padded size ", padded);
      counts_.push_back((last_start + slack) / stride_[i] + 1);
      overhang_.push_back(counts_[i].Is(last_start / stride_[i] + 1) ? 0 : slack);
    }
  }

  Tensor Maxima(const Tensor& x) const {
    if (!IsFloating(x.dtype()) || dilation_ != Dims(rank_, 1))
      return nn::WindowMaxima(x, Axes())[0];
    // A window that overhangs holds the last element already, so copies of that change nothing.
    return Primitive(prim::max_pool, Overhangs() ? pad(x, Overhang(1), "replicate") : x);
  }

  Tensor Averages(const Tensor& x, bool count_padding, std::optional<int64_t> divisor) const {
    if (IsInteger(x.dtype())) {
      return to(div(nn::WindowSums(x, Axes()), Divisors(count_padding, divisor), "trunc"),
                x.dtype());
    }
    if (DividesByKernel(count_padding, divisor)) return Primitive(prim::avg_pool, x);
    const Tensor averages = Primitive(prim::avg_pool, constant_pad_nd(nn::Widen(x), Overhang(1)));
    return to(Reweighted(averages, count_padding, divisor), x.dtype());
  }

  Tensor AveragesBackward(const Tensor& grad, const Tensor& x, bool count_padding,
                          std::optional<int64_t> divisor) const {
    Shape shape = x.shape();
    if (x.dim() == rank_ + 1) shape.insert(shape.begin(), 1);
    for (int64_t i = 0; i < rank_; ++i) shape[i + 2] += overhang_[i];
    const Tensor g = DividesByKernel(count_padding, divisor)
                         ? grad
                         : Reweighted(nn::Widen(grad), count_padding, divisor);
    return to(constant_pad_nd(Primitive(prim::avg_pool_backward, g, shape), Overhang(-1)),
              grad.dtype());
  }

  std::vector<nn::Windows> Axes() const {
    std::vector<nn::Windows> axes;
    axes.reserve(rank_);
    for (int64_t i = 0; i < rank_; ++i) {
      axes.push_back(
          nn::Windows::Sliding(counts_[i], kernel_[i], stride_[i], dilation_[i], padding_[i]));
    }
    return axes;
  }

 private:
  template <typename... Rest>
  Tensor Primitive(const Op& op, const Tensor& x, const Rest&... rest) const {
    if (x.dim() != rank_ + 1) return Apply(op, x, kernel_, stride_, padding_, rest...);
    return squeeze(Apply(op, unsqueeze(x, 0), kernel_, stride_, padding_, rest...), 0);
  }

  bool Overhangs() const { return overhang_ != Dims(rank_, 0); }

  // The amounts that pad an input so that it holds the windows that ceil_mode adds.
  Shape Overhang(int64_t sign) const {
    Shape amounts;
    for (int64_t i = rank_ - 1; i >= 0; --i)
      amounts.insert(amounts.end(), {0, sign * overhang_[i]});
    return amounts;
  }

  bool DividesByKernel(bool count_padding, std::optional<int64_t> divisor) const {
    return !divisor && !Overhangs() && (count_padding || padding_ == Dims(rank_, 0));
  }

  // What each window's sum is divided by.
  Tensor Divisors(bool count_padding, std::optional<int64_t> divisor) const {
    if (divisor == 0) Fail("the divisor must not be 0");
    Tensor product = full({}, divisor.value_or(1));
    for (int64_t i = 0; i < rank_ && !divisor; ++i) {
      const int64_t margin = count_padding ? padding_[i] : 0;
      const Tensor start = arange(counts_[i]) * stride_[i] - padding_[i];
      product = unsqueeze(product, -1) *
                (minimum(start + kernel_[i], sizes_[i] + margin) - maximum(start, -margin));
    }
    return product;
  }

  // Turns a division by the whole kernel into one by each window's divisor.
  Tensor Reweighted(const Tensor& averages, bool count_padding,
                    std::optional<int64_t> divisor) const {
    const SymInt whole = NumElements(Shape(kernel_.begin(), kernel_.end()));
    return averages * (whole / to(Divisors(count_padding, divisor), averages.dtype()));
  }

  int64_t rank_;
  Dims kernel_, stride_, padding_, dilation_, overhang_;
  Shape sizes_, counts_;
};

constexpr std::string_view kMaxParameters =
    "(Tensor self, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode)";
constexpr std::string_view kAverageParameters =
    "Tensor self, int[] kernel_size, int[] stride, int[] padding, bool ceil_mode, bool "
    "count_include_pad, int? divisor_override)";

CompositeOp MaxPoolOp(int64_t rank) {
  return {absl::StrCat("max_pool", rank, "d", kMaxParameters),
          [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                 const Dims& dilation, bool ceil_mode) {
            return Pool(rank, x, kernel, stride, padding, dilation, ceil_mode).Maxima(x);
          }};
}

// The maxima do not depend on the indices, so that those cost nothing where they go unused.
CompositeOp MaxPoolWithIndicesOp(int64_t rank) {
  return {absl::StrCat("max_pool", rank, "d_with_indices", kMaxParameters, " -> Tensor[]"),
          [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                 const Dims& dilation, bool ceil_mode) {
            const Pool pool(rank, x, kernel, stride, padding, dilation, ceil_mode);
            return Tensors{pool.Maxima(x), nn::WindowMaxima(detach(x), pool.Axes())[1]};
          }};
}

CompositeOp AvgPoolOp(int64_t rank) {
  return {absl::StrCat("avg_pool", rank, "d(", kAverageParameters),
          [rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding,
                 bool ceil_mode, bool count_padding, std::optional<int64_t> divisor) {
            return Pool(rank, x, kernel, stride, padding, {1}, ceil_mode)
                .Averages(x, count_padding, divisor);
          }};
}

CompositeOp AvgPoolBackwardOp(int64_t rank) {
  return {absl::StrCat("avg_pool", rank, "d_backward(Tensor grad_output, ", kAverageParameters),
          [rank](const Tensor& grad, const Tensor& x, const Dims& kernel, const Dims& stride,
                 const Dims& padding, bool ceil_mode, bool count_padding,
                 std::optional<int64_t> divisor) {
            return Pool(rank, x, kernel, stride, padding, {1}, ceil_mode)
                .AveragesBackward(grad, x, count_padding, divisor);
          }};
}

// Zeros with the spatial `sizes`, and `values` put at `indices` within each channel by `put`.
Tensor Unpool(const Tensor& values, const Tensor& indices, const Shape& sizes,
              Tensor (*put)(const Operand&, int64_t, const Operand&, const Operand&)) {
  const int64_t rank = std::ssize(sizes);
  nn::ExpectImage(values, rank);
  ExpectValidShape(sizes);
  ExpectEqual(values.shape(), indices.shape(), "the shapes of the values and the indices");
  const Tensor flat = flatten(values, -rank);
  const Tensor empty = zeros(nn::Resized(flat, -1, NumElements(sizes)), values.dtype());
  return unflatten(put(empty, -1, flatten(indices, -rank), flat), -1, sizes);
}

CompositeOp MaxPoolBackwardOp(int64_t rank) {
  return {absl::StrCat("max_pool", rank,
                       "d_with_indices_backward(Tensor grad_output, Tensor self, Tensor indices)"),
          [rank](const Tensor& grad, const Tensor& x, const Tensor& indices) {
            nn::ExpectImage(x, rank);
            return Unpool(grad, indices, nn::LastSizes(x, rank), scatter_add);
          }};
}

CompositeOp MaxUnpoolOp(int64_t rank) {
  return {absl::StrCat("max_unpool", rank, "d(Tensor self, Tensor indices, SymInt[] output_size)"),
          [rank](const Tensor& x, const Tensor& indices, const Shape& sizes) {
            if (std::ssize(sizes) != rank) Fail("output_size needs ", rank, " values, not ", sizes);
            return Unpool(x, indices, sizes, scatter);
          }};
}

ISOTRACE_EARLY const CompositeOp kMaxPool1d = MaxPoolOp(1);
ISOTRACE_EARLY const CompositeOp kMaxPool2d = MaxPoolOp(2);
ISOTRACE_EARLY const CompositeOp kMaxPool3d = MaxPoolOp(3);
ISOTRACE_EARLY const CompositeOp kMaxPool1dWithIndices = MaxPoolWithIndicesOp(1);
ISOTRACE_EARLY const CompositeOp kMaxPool2dWithIndices = MaxPoolWithIndicesOp(2);
ISOTRACE_EARLY const CompositeOp kMaxPool3dWithIndices = MaxPoolWithIndicesOp(3);
ISOTRACE_EARLY const CompositeOp kAvgPool1d = AvgPoolOp(1);
ISOTRACE_EARLY const CompositeOp kAvgPool2d = AvgPoolOp(2);
ISOTRACE_EARLY const CompositeOp kAvgPool3d = AvgPoolOp(3);
ISOTRACE_EARLY const CompositeOp kAvgPool2dBackward = AvgPoolBackwardOp(2);
ISOTRACE_EARLY const CompositeOp kAvgPool3dBackward = AvgPoolBackwardOp(3);
ISOTRACE_EARLY const CompositeOp kMaxPool2dWithIndicesBackward = MaxPoolBackwardOp(2);
ISOTRACE_EARLY const CompositeOp kMaxPool3dWithIndicesBackward = MaxPoolBackwardOp(3);
ISOTRACE_EARLY const CompositeOp kMaxUnpool2d = MaxUnpoolOp(2);
ISOTRACE_EARLY const CompositeOp kMaxUnpool3d = MaxUnpoolOp(3);

}  // namespace

Tensor max_pool1d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding, const DimList& dilation, bool ceil_mode) {
  return Apply(kMaxPool1d, x, kernel_size, stride, padding, dilation, ceil_mode);
}

Tensor max_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding, const DimList& dilation, bool ceil_mode) {
  return Apply(kMaxPool2d, x, kernel_size, stride, padding, dilation, ceil_mode);
}

Tensor max_pool3d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding, const DimList& dilation, bool ceil_mode) {
  return Apply(kMaxPool3d, x, kernel_size, stride, padding, dilation, ceil_mode);
}

std::pair<Tensor, Tensor> max_pool1d_with_indices(const Operand& x, const DimList& kernel_size,
                                                  const DimList& stride, const DimList& padding,
                                                  const DimList& dilation, bool ceil_mode) {
  return ToPair(
      ApplyAll(kMaxPool1dWithIndices, x, kernel_size, stride, padding, dilation, ceil_mode));
}

std::pair<Tensor, Tensor> max_pool2d_with_indices(const Operand& x, const DimList& kernel_size,
                                                  const DimList& stride, const DimList& padding,
                                                  const DimList& dilation, bool ceil_mode) {
  return ToPair(
      ApplyAll(kMaxPool2dWithIndices, x, kernel_size, stride, padding, dilation, ceil_mode));
}

std::pair<Tensor, Tensor> max_pool3d_with_indices(const Operand& x, const DimList& kernel_size,
                                                  const DimList& stride, const DimList& padding,
                                                  const DimList& dilation, bool ceil_mode) {
  return ToPair(
      ApplyAll(kMaxPool3dWithIndices, x, kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor avg_pool1d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding, bool ceil_mode, bool count_include_pad,
                  std::optional<int64_t> divisor_override) {
  return Apply(kAvgPool1d, x, kernel_size, stride, padding, ceil_mode, count_include_pad,
               divisor_override);
}

Tensor avg_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding, bool ceil_mode, bool count_include_pad,
                  std::optional<int64_t> divisor_override) {
  return Apply(kAvgPool2d, x, kernel_size, stride, padding, ceil_mode, count_include_pad,
               divisor_override);
}

Tensor avg_pool3d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding, bool ceil_mode, bool count_include_pad,
                  std::optional<int64_t> divisor_override) {
  return Apply(kAvgPool3d, x, kernel_size, stride, padding, ceil_mode, count_include_pad,
               divisor_override);
}

Tensor avg_pool2d_backward(const Operand& grad, const Operand& x, const DimList& kernel_size,
                           const DimList& stride, const DimList& padding, bool ceil_mode,
                           bool count_include_pad, std::optional<int64_t> divisor_override) {
  return Apply(kAvgPool2dBackward, grad, x, kernel_size, stride, padding, ceil_mode,
               count_include_pad, divisor_override);
}

Tensor avg_pool3d_backward(const Operand& grad, const Operand& x, const DimList& kernel_size,
                           const DimList& stride, const DimList& padding, bool ceil_mode,
                           bool count_include_pad, std::optional<int64_t> divisor_override) {
  return Apply(kAvgPool3dBackward, grad, x, kernel_size, stride, padding, ceil_mode,
               count_include_pad, divisor_override);
}

Tensor max_pool2d_with_indices_backward(const Operand& grad, const Operand& x,
                                        const Operand& indices) {
  return Apply(kMaxPool2dWithIndicesBackward, grad, x, indices);
}

Tensor max_pool3d_with_indices_backward(const Operand& grad, const Operand& x,
                                        const Operand& indices) {
  return Apply(kMaxPool3dWithIndicesBackward, grad, x, indices);
}

Tensor max_unpool2d(const Operand& x, const Operand& indices, const Shape& output_size) {
  return Apply(kMaxUnpool2d, x, indices, output_size);
}

Tensor max_unpool3d(const Operand& x, const Operand& indices, const Shape& output_size) {
  return Apply(kMaxUnpool3d, x, indices, output_size);
}

}  // namespace isotrace
