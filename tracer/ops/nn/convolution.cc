#include "isotrace/tracer/ops/nn/convolution.h"

#include <algorithm>
#include <array>
#include <string>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using nn::PerDimension;

int64_t SpatialRank(const Tensor& weight) {
  if (weight.dim() < 3 || weight.dim() > 5)
    Fail("a convolution's weight needs 3 to 5 dimensions, not ", weight.type());
  return weight.dim() - 2;
}

// A convolution's attributes, with a value for each spatial dimension.
struct Geometry {
  Geometry(int64_t rank, const Dims& stride, const Dims& padding, const Dims& dilation,
           const Dims& output_padding, int64_t groups)
      : rank(rank),
        stride(PerDimension(stride, rank, 1, "stride")),
        padding(PerDimension(padding, rank, 0, "padding")),
        dilation(PerDimension(dilation, rank, 1, "dilation")),
        output_padding(PerDimension(output_padding, rank, 0, "output_padding")),
        groups(groups) {}

  Tensor Forward(const Tensor& x, const Tensor& weight) const {
    return Apply(prim::convolution, x, weight, stride, padding, dilation, groups);
  }
  Tensor Backward(const Op& op, const Tensor& grad, const Tensor& other, const Shape& shape) const {
    return Apply(op, grad, other, stride, padding, dilation, groups, shape);
  }

  Shape TransposedShape(const Tensor& x, const Tensor& weight) const {
    if (weight.dim() != rank + 2) Fail("the weight must have rank ", rank + 2);
    ExpectEqual(x.size(1), weight.size(0), "the channels of the input and the weight");
    Shape shape = {x.size(0), weight.size(1) * groups};
    for (int64_t i = 0; i < rank; ++i) {
      if (output_padding[i] >= std::max(stride[i], dilation[i]))
        Fail("output_padding must be less than the stride or the dilation");
      shape.push_back((x.size(i + 2) - 1) * stride[i] + (weight.size(i + 2) - 1) * dilation[i] +
                      (output_padding[i] + 1 - 2 * padding[i]));
      if (!Expect(shape.back() >= 1)) Fail("the padding leaves a result of size ", shape.back());
    }
    return shape;
  }

  // A transposed convolution is the gradient of an ordinary one's input. An output padding of a
  // whole stride gives that one more windows than `x` has elements: this pads `x` to fit them, or
  // with a `sign` of -1 crops them.
  Tensor FitWindows(const Tensor& x, int64_t sign) const {
    Shape amounts;
    for (int64_t i = rank - 1; i >= 0; --i)
      amounts.insert(amounts.end(), {0, sign * (output_padding[i] / stride[i])});
    return constant_pad_nd(x, amounts);
  }

  int64_t rank;
  Dims stride, padding, dilation, output_padding;
  int64_t groups;
};

Tensor Convolve(const Geometry& geometry, bool transposed, const Tensor& x, const Tensor& weight,
                const Tensor& bias) {
  nn::ExpectImage(x, geometry.rank);
  if (x.dim() == geometry.rank + 1)
    return squeeze(Convolve(geometry, transposed, unsqueeze(x, 0), weight, bias), 0);
  const auto products = [&](const Tensor& input, const Tensor& kernel) {
    if (!transposed) return geometry.Forward(input, kernel);
    return geometry.Backward(prim::convolution_backward_input, geometry.FitWindows(input, 1),
                             kernel, geometry.TransposedShape(input, kernel));
  };
  if (!bias.defined()) return products(x, weight);
  ExpectSameDType(x.type(), weight.type());
  ExpectSameDType(x.type(), bias.type());
  // A 16-bit float rounds once, after the bias.
  const auto wide = [&](const Tensor& t) { return internal::Widen(t, x.dtype()); };
  const Tensor y = products(wide(x), wide(weight));
  ExpectEqual(bias.shape(), {y.size(1)}, "the shape of the bias and the output channels");
  return to(y + nn::Trailed(wide(bias), geometry.rank), x.dtype());
}

CompositeOp Ordinary(int64_t rank) {
  return {absl::StrCat("conv", rank,
                       "d(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
                       "int[] dilation, int groups)"),
          [rank](const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
                 const Dims& padding, const Dims& dilation, int64_t groups) {
            return Convolve({rank, stride, padding, dilation, {0}, groups}, false, x, weight, bias);
          },
          nn::kCompilesEagerly};
}

CompositeOp Transposed(int64_t rank) {
  return {absl::StrCat("conv_transpose", rank,
                       "d(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
                       "int[] output_padding, int groups, int[] dilation)"),
          [rank](const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
                 const Dims& padding, const Dims& output_padding, int64_t groups,
                 const Dims& dilation) {
            return Convolve({rank, stride, padding, dilation, output_padding, groups}, true, x,
                            weight, bias);
          }};
}

Tensor ConvolutionMode(const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const Dims& stride, const std::string& padding, const Dims& dilation,
                       int64_t groups) {
  Geometry geometry(SpatialRank(weight), stride, {0}, dilation, {0}, groups);
  if (padding == "valid") return Convolve(geometry, false, x, weight, bias);
  if (padding != "same") Fail(R"(the padding must be "valid" or "same")");
  // Of an odd amount, the greater half goes at the end.
  Shape odd;
  for (int64_t i = geometry.rank - 1; i >= 0; --i) {
    if (geometry.stride[i] != 1) Fail(R"(padding "same" needs a stride of 1)");
    const int64_t total = ((weight.size(i + 2) - 1) * geometry.dilation[i]).value();
    geometry.padding[i] = total / 2;
    odd.insert(odd.end(), {0, total % 2});
  }
  return Convolve(geometry, false, constant_pad_nd(x, odd), weight, bias);
}

Tensors ConvolutionBackward(const Tensor& grad, const Tensor& x, const Tensor& weight,
                            const Dims& stride, const Dims& padding, const Dims& dilation,
                            bool transposed, const Dims& output_padding, int64_t groups) {
  const Geometry geometry(SpatialRank(weight), stride, padding, dilation, output_padding, groups);
  if (x.dim() != weight.dim() || grad.dim() != weight.dim())
    Fail("the three operands need the same rank");
  Dims others = internal::DimRange(2, grad.dim());
  others.push_back(0);
  if (!transposed) {
    return {geometry.Backward(prim::convolution_backward_input, grad, weight, x.shape()),
            geometry.Backward(prim::convolution_backward_weight, grad, x, weight.shape()),
            sum(grad, others)};
  }
  ExpectEqual(grad.shape(), geometry.TransposedShape(x, weight),
              "the shapes of the gradient and the forward result");
  return {geometry.FitWindows(geometry.Forward(grad, weight), -1),
          geometry.Backward(prim::convolution_backward_weight, geometry.FitWindows(x, 1), grad,
                            weight.shape()),
          sum(grad, others)};
}

ISOTRACE_EARLY const CompositeOp kConv1d = Ordinary(1);
ISOTRACE_EARLY const CompositeOp kConv2d = Ordinary(2);
ISOTRACE_EARLY const CompositeOp kConv3d = Ordinary(3);
ISOTRACE_EARLY const CompositeOp kConvTranspose1d = Transposed(1);
ISOTRACE_EARLY const CompositeOp kConvTranspose2d = Transposed(2);
ISOTRACE_EARLY const CompositeOp kConvTranspose3d = Transposed(3);
ISOTRACE_EARLY const CompositeOp kConvolutionMode(
    "convolution_mode(Tensor input, Tensor weight, Tensor? bias, int[] stride, str padding, int[] "
    "dilation, int groups)",
    ConvolutionMode);
ISOTRACE_EARLY const CompositeOp kConvolutionBackward(
    "convolution_backward(Tensor grad_output, Tensor input, Tensor weight, int[] stride, int[] "
    "padding, int[] dilation, bool transposed, int[] output_padding, int groups) -> Tensor[]",
    ConvolutionBackward);

}  // namespace

Tensor conv1d(const Operand& x, const Operand& weight, const Operand& bias, const DimList& stride,
              const DimList& padding, const DimList& dilation, int64_t groups) {
  return Apply(kConv1d, x, weight, bias, stride, padding, dilation, groups);
}

Tensor conv2d(const Operand& x, const Operand& weight, const Operand& bias, const DimList& stride,
              const DimList& padding, const DimList& dilation, int64_t groups) {
  return Apply(kConv2d, x, weight, bias, stride, padding, dilation, groups);
}

Tensor conv3d(const Operand& x, const Operand& weight, const Operand& bias, const DimList& stride,
              const DimList& padding, const DimList& dilation, int64_t groups) {
  return Apply(kConv3d, x, weight, bias, stride, padding, dilation, groups);
}

Tensor conv_transpose1d(const Operand& x, const Operand& weight, const Operand& bias,
                        const DimList& stride, const DimList& padding,
                        const DimList& output_padding, int64_t groups, const DimList& dilation) {
  return Apply(kConvTranspose1d, x, weight, bias, stride, padding, output_padding, groups,
               dilation);
}

Tensor conv_transpose2d(const Operand& x, const Operand& weight, const Operand& bias,
                        const DimList& stride, const DimList& padding,
                        const DimList& output_padding, int64_t groups, const DimList& dilation) {
  return Apply(kConvTranspose2d, x, weight, bias, stride, padding, output_padding, groups,
               dilation);
}

Tensor conv_transpose3d(const Operand& x, const Operand& weight, const Operand& bias,
                        const DimList& stride, const DimList& padding,
                        const DimList& output_padding, int64_t groups, const DimList& dilation) {
  return Apply(kConvTranspose3d, x, weight, bias, stride, padding, output_padding, groups,
               dilation);
}

Tensor convolution(const Operand& x, const Operand& weight, const Operand& bias,
                   const DimList& stride, const DimList& padding, const DimList& dilation,
                   bool transposed, const DimList& output_padding, int64_t groups) {
  const int64_t index = SpatialRank(weight) - 1;
  if (!transposed)
    return std::array{conv1d, conv2d, conv3d}[index](x, weight, bias, stride, padding, dilation,
                                                     groups);
  return std::array{conv_transpose1d, conv_transpose2d, conv_transpose3d}[index](
      x, weight, bias, stride, padding, output_padding, groups, dilation);
}

Tensor convolution_mode(const Operand& x, const Operand& weight, const Operand& bias,
                        const DimList& stride, std::string_view padding, const DimList& dilation,
                        int64_t groups) {
  return Apply(kConvolutionMode, x, weight, bias, stride, std::string(padding), dilation, groups);
}

LayerGradients convolution_backward(const Operand& grad, const Operand& x, const Operand& weight,
                                    const DimList& stride, const DimList& padding,
                                    const DimList& dilation, bool transposed,
                                    const DimList& output_padding, int64_t groups) {
  const Tensors results = ApplyAll(kConvolutionBackward, grad, x, weight, stride, padding, dilation,
                                   transposed, output_padding, groups);
  return {results[0], results[1], results[2]};
}

}  // namespace isotrace
