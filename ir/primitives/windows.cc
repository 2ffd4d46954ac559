// Convolution and pooling.
#include <algorithm>

#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

size_t SpatialRank(const Shape& input) {
  if (input.size() < 3 || input.size() > 5) {
    Fail("the input must be [batch, channels] and 1 to 3 spatial dimensions, not ", input);
  }
  return input.size() - 2;
}

Dims PerDimension(const Signature& call, std::string_view name, size_t count, int64_t least) {
  const Attr& attr = call.attr(name);
  Dims values = attr.dims();
  if (values.size() != count || std::ranges::min(values) < least) {
    Fail(name, " needs ", count, " values of at least ", least, ", not ", attr.shape());
  }
  limits::kWindow.Check(std::ranges::max(values));
  return values;
}

SymInt WindowCount(const SymInt& size, const SymInt& extent, int64_t stride, int64_t padding) {
  const SymInt padded = size + SymInt(2) * padding;
  if (!Expect(padded >= extent)) Fail("a window of ", extent, " exceeds the padded size ", padded);
  return (padded - extent) / stride + 1;
}

Shape ConvolvedShape(const Shape& input, const Shape& weight, const Signature& call) {
  const size_t rank = SpatialRank(input);
  if (weight.size() != input.size()) Fail("the weight must have rank ", input.size());
  const Dims stride = PerDimension(call, "stride", rank, 1);
  const Dims padding = PerDimension(call, "padding", rank, 0);
  const Dims dilation = PerDimension(call, "dilation", rank, 1);
  const int64_t groups = call.attr("groups").integer();
  limits::kWindow.Check(groups);
  if (groups < 1 || !Expect(weight[0] % groups == 0)) {
    Fail(weight[0], " output channels do not divide into ", groups, " groups");
  }
  ExpectEqual(input[1], weight[1] * groups, "the channels of the input and the weight");
  Shape shape = {input[0], weight[0]};
  for (size_t i = 0; i < rank; ++i) {
    if (!Expect(weight[i + 2] >= 1)) Fail("the kernel is empty");
    const SymInt extent = (weight[i + 2] - 1) * dilation[i] + 1;
    shape.push_back(WindowCount(input[i + 2], extent, stride[i], padding[i]));
  }
  return shape;
}

Shape PooledShape(const Shape& input, const Signature& call) {
  const size_t rank = SpatialRank(input);
  const Dims kernel = PerDimension(call, "kernel_size", rank, 1);
  const Dims stride = PerDimension(call, "stride", rank, 1);
  const Dims padding = PerDimension(call, "padding", rank, 0);
  Shape shape = {input[0], input[1]};
  for (size_t i = 0; i < rank; ++i) {
    // Together these put an element of the input in every window.
    if (padding[i] > kernel[i] / 2) Fail("the padding must be at most half of the kernel size");
    if (!Expect(input[i + 2] >= 1)) Fail("dimension ", i + 2, " is empty");
    shape.push_back(WindowCount(input[i + 2], kernel[i], stride[i], padding[i]));
  }
  return shape;
}

// All the operands have one dtype, which the result takes. Only convolutions take other than
// floats.
Types Result(const Signature& call, Shape shape) {
  const bool convolves = call.op == convolution || call.op == convolution_backward_input ||
                         call.op == convolution_backward_weight;
  if (!convolves || call.inputs[0].dtype() == DType::kBool) ExpectFloating(call.inputs[0]);
  ExpectSameDType(call.inputs[0], call.inputs[call.inputs.size() - 1]);
  ExpectValidShape(shape);
  return {Type(call.inputs[0].dtype(), std::move(shape))};
}

// The first operand is the gradient of a forward result with the shape `forward`.
Types BackwardResult(const Signature& call, const Shape& forward, const Shape& shape) {
  ExpectEqual(call.inputs[0].shape(), forward, "the shapes of the gradient and the forward result");
  return Result(call, shape);
}

Types ConvolutionRule(const Signature& call) {
  return Result(call, ConvolvedShape(call.inputs[0].shape(), call.inputs[1].shape(), call));
}

Types BackwardInputRule(const Signature& call) {
  const Shape& input = call.attr("input_size").shape();
  return BackwardResult(call, ConvolvedShape(input, call.inputs[1].shape(), call), input);
}

Types BackwardWeightRule(const Signature& call) {
  const Shape& weight = call.attr("weight_size").shape();
  return BackwardResult(call, ConvolvedShape(call.inputs[1].shape(), weight, call), weight);
}

Types PoolRule(const Signature& call) {
  return Result(call, PooledShape(call.inputs[0].shape(), call));
}

Types AvgPoolBackwardRule(const Signature& call) {
  const Shape& input = call.attr("input_size").shape();
  return BackwardResult(call, PooledShape(input, call), input);
}

Types MaxPoolBackwardRule(const Signature& call) {
  const Shape& input = call.inputs[1].shape();
  return BackwardResult(call, PooledShape(input, call), input);
}

Types MaxPoolSelectRule(const Signature& call) {
  ExpectEqual(call.inputs[0].shape(), call.inputs[1].shape(),
              "the shapes of the source and the input");
  return PoolRule(call);
}

}  // namespace

#define CONVOLUTION_ATTRS "int[] stride, int[] padding, int[] dilation, int groups"
#define POOL_ATTRS "int[] kernel_size, int[] stride, int[] padding"

ISOTRACE_EARLY const Op convolution("convolution(Tensor input, Tensor weight, " CONVOLUTION_ATTRS
                                    ")",
                                    ConvolutionRule);
ISOTRACE_EARLY const Op convolution_backward_input(
    "convolution_backward_input(Tensor grad, Tensor weight, " CONVOLUTION_ATTRS
    ", SymInt[] input_size)",
    BackwardInputRule);
ISOTRACE_EARLY const Op convolution_backward_weight(
    "convolution_backward_weight(Tensor grad, Tensor input, " CONVOLUTION_ATTRS
    ", SymInt[] weight_size)",
    BackwardWeightRule);

ISOTRACE_EARLY const Op avg_pool("avg_pool(Tensor self, " POOL_ATTRS ")", PoolRule);
ISOTRACE_EARLY const Op avg_pool_backward("avg_pool_backward(Tensor grad, " POOL_ATTRS
                                          ", SymInt[] input_size)",
                                          AvgPoolBackwardRule);
ISOTRACE_EARLY const Op max_pool("max_pool(Tensor self, " POOL_ATTRS ")", PoolRule);
ISOTRACE_EARLY const Op max_pool_backward("max_pool_backward(Tensor grad, Tensor self, " POOL_ATTRS
                                          ")",
                                          MaxPoolBackwardRule);
ISOTRACE_EARLY const Op max_pool_select("max_pool_select(Tensor source, Tensor self, " POOL_ATTRS
                                        ")",
                                        MaxPoolSelectRule);

}  // namespace isotrace::prim
