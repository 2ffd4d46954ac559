// Convolution and pooling.
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"

namespace isotrace {
namespace {

Dims ForEachDimension(const Dims& values, int64_t rank) {
  return values.size() == 1 ? Dims(rank, values[0]) : values;
}

// Applies `op` to a batch, which an input with no batch dimension is made into.
template <typename... Arguments>
Tensor OverBatch(const Op& op, int64_t rank, const Tensor& x, const Arguments&... arguments) {
  if (x.dim() == rank + 1) return squeeze(Apply(op, unsqueeze(x, 0), arguments...), 0);
  if (x.dim() != rank + 2) Fail("the input needs ", rank + 1, " or ", rank + 2, " dimensions");
  return Apply(op, x, arguments...);
}

CompositeOp Convolution(int64_t rank) {
  return {absl::StrCat("conv", rank,
                       "d(Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, "
                       "int[] dilation, int groups)"),
          [rank](const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
                 const Dims& padding, const Dims& dilation, int64_t groups) {
            Tensor y = OverBatch(prim::convolution, rank, x, weight, ForEachDimension(stride, rank),
                                 ForEachDimension(padding, rank), ForEachDimension(dilation, rank),
                                 groups);
            if (!bias.defined()) return y;
            ExpectSameDType(x.type(), bias.type());
            ExpectEqual(bias.shape(), {weight.size(0)},
                        "the shape of the bias and the output channels");
            Shape per_channel(rank + 1, 1);
            per_channel[0] = bias.size(0);
            return y + reshape(bias, per_channel);
          }};
}

CompositeOp Pooling(const Op& op, std::string_view name, int64_t rank) {
  return {
      absl::StrCat(name, "(Tensor self, int[] kernel_size, int[] stride, int[] padding)"),
      [&op, rank](const Tensor& x, const Dims& kernel, const Dims& stride, const Dims& padding) {
        return OverBatch(op, rank, x, ForEachDimension(kernel, rank),
                         ForEachDimension(stride.empty() ? kernel : stride, rank),
                         ForEachDimension(padding, rank));
      }};
}

ISOTRACE_EARLY const CompositeOp kConv1d = Convolution(1);
ISOTRACE_EARLY const CompositeOp kConv2d = Convolution(2);
ISOTRACE_EARLY const CompositeOp kConv3d = Convolution(3);
ISOTRACE_EARLY const CompositeOp kMaxPool2d = Pooling(prim::max_pool, "max_pool2d", 2);
ISOTRACE_EARLY const CompositeOp kAvgPool2d = Pooling(prim::avg_pool, "avg_pool2d", 2);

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

Tensor max_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding) {
  return Apply(kMaxPool2d, x, kernel_size, stride, padding);
}

Tensor avg_pool2d(const Operand& x, const DimList& kernel_size, const DimList& stride,
                  const DimList& padding) {
  return Apply(kAvgPool2d, x, kernel_size, stride, padding);
}

}  // namespace isotrace
