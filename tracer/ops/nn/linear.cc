#include "isotrace/tracer/ops/nn/linear.h"

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

Tensor Linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (weight.dim() != 2 || x.dim() == 0)
    Fail("the weight needs 2 dimensions, and the input at least 1");
  ExpectEqual(x.size(-1), weight.size(1), "the features of the input and the weight");
  if (!bias.defined()) return matmul(x, permute(weight, {1, 0}));
  ExpectSameDType(x.type(), weight.type());
  // A 16-bit float rounds once, after the bias.
  const auto wide = [&](const Tensor& t) { return internal::Widen(t, x.dtype()); };
  const Tensor product = matmul(wide(x), permute(wide(weight), {1, 0}));
  ExpectSameDType(x.type(), bias.type());
  ExpectEqual(BroadcastShapes(product.shape(), bias.shape()), product.shape(),
              "the shapes of the result with and without the bias");
  return to(product + wide(bias), x.dtype());
}

Tensor Bilinear(const Tensor& a, const Tensor& b, const Tensor& weight, const Tensor& bias) {
  if (weight.dim() != 3) Fail("the weight needs 3 dimensions");
  ExpectEqual(nn::Resized(a, -1, b.size(-1)), b.shape(), "the batch sizes of the two inputs");
  ExpectEqual(Shape{a.size(-1), b.size(-1)}, nn::LastSizes(weight, 2),
              "the features of the inputs and the weight");
  return linear(flatten(unsqueeze(a, -1) * unsqueeze(b, -2), -2), flatten(weight, 1), bias);
}

ISOTRACE_EARLY const CompositeOp kLinear("linear(Tensor input, Tensor weight, Tensor? bias)",
                                         Linear, nn::kCompilesEagerly);
ISOTRACE_EARLY const CompositeOp
    kBilinear("bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias)", Bilinear);

}  // namespace

Tensor linear(const Operand& x, const Operand& weight, const Operand& bias) {
  if (weight.dim() == 1) return squeeze(Apply(kLinear, x, unsqueeze(weight, 0), bias), -1);
  return Apply(kLinear, x, weight, bias);
}

Tensor bilinear(const Operand& a, const Operand& b, const Operand& weight, const Operand& bias) {
  return Apply(kBilinear, a, b, weight, bias);
}

}  // namespace isotrace
