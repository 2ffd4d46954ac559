#include "isotrace/tracer/ops/nn/quantization.h"

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/ops.h"
#include "isotrace/tracer/ops/nn/helpers.h"

namespace isotrace {
namespace {

using internal::ReshapeTo, internal::Splice;

// Each byte becomes its two halves, along a new dimension after `dim`.
Tensor Halves(const Tensor& bytes, int64_t dim) {
  const Tensor x = unsqueeze(to(bytes, DType::kFloat32), dim + 1);
  const Tensor high = floor(x * 0.0625), low = x - high * 16;
  const Tensor is_first = nn::Trailed(arange(2) == 0, bytes.dim() - 1 - dim);
  return where(is_first, bytes.dtype() == DType::kInt8 ? where(low < 8, low, low - 16) : low, high);
}

Tensor Dequantize(const Tensor& values, const Tensor& scale, const Tensor& zero_point, int64_t dim,
                  int64_t bits) {
  if (!values.type().is_tensor() || values.dim() == 0 ||
      (values.dtype() != DType::kInt8 && values.dtype() != DType::kUInt8)) {
    Fail("the values must be a tensor of i8 or u8 with at least 1 dimension");
  }
  if (bits != 4 && bits != 8) Fail("bits must be 4 or 8, not ", bits);
  ExpectFloating(scale.type());
  if (!scale.type().is_tensor() || (scale.dim() != 0 && scale.dim() != values.dim()))
    Fail("the scale must be a tensor of rank 0 or of the values' rank");
  if (zero_point.defined() && !zero_point.type().is_tensor())
    Fail("the zero point must be a tensor");
  nn::ExpectShapeIfGiven(zero_point, scale.shape(), "the shapes of the zero point and the scale");
  dim = WrapDim(dim, values.dim());
  const Shape shape = nn::Resized(values, dim, values.size(dim) * (8 / bits));
  Shape grouped = shape, scales = scale.shape();
  if (scale.dim() != 0 && !scale.size(dim).Is(1)) {
    const SymInt groups = scale.size(dim);
    if (!Expect(groups > 0) || !Expect(shape[dim] % groups == 0))
      Fail(groups, " scales do not divide ", shape[dim], " values into equal groups");
    grouped = Splice(shape, dim, dim + 1, {groups, shape[dim] / groups});
    scales = Splice(scales, dim, dim + 1, {groups, 1});
  }
  ExpectEqual(BroadcastShapes(grouped, scales), grouped,
              "the shapes of the values with and without the scale");
  const auto lined_up = [&](const Tensor& x) { return to(ReshapeTo(x, scales), DType::kFloat32); };
  Tensor x = to(ReshapeTo(bits == 4 ? Halves(values, dim) : values, grouped), DType::kFloat32);
  if (zero_point.defined()) x -= lined_up(zero_point);
  return ReshapeTo(x * lined_up(scale), shape);
}

ISOTRACE_EARLY const CompositeOp kDequantize(
    "iso::dequantize(Tensor self, Tensor scale, Tensor? zero_point, *, int dim, int bits)",
    Dequantize);

}  // namespace

Tensor dequantize(const Operand& values, const Operand& scale, const Operand& zero_point,
                  int64_t dim, int64_t bits) {
  return Apply(kDequantize, values, scale, zero_point, dim, bits);
}

}  // namespace isotrace
