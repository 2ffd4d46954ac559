#include "isotrace/tracer/ops/nn/helpers.h"

#include <algorithm>

#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/ops.h"

namespace isotrace::nn {

Tensor Widen(const Tensor& x) {
  if (!x.defined()) return x;
  ExpectFloating(x.type());
  return internal::Widen(x, x.dtype());
}

bool IsEmptyAlong(const Tensor& x, int64_t dim) { return x.dim() > 0 && !Expect(x.size(dim) >= 1); }

Shape LastSizes(const Tensor& x, int64_t count) {
  return {x.shape().end() - count, x.shape().end()};
}

Shape Resized(const Tensor& x, int64_t dim, const SymInt& size) {
  Shape shape = x.shape();
  shape[WrapDim(dim, x.dim())] = size;
  return shape;
}

Tensor Trailed(const Tensor& values, int64_t count) {
  Shape shape = values.shape();
  shape.resize(shape.size() + count, 1);
  return count == 0 ? values : reshape(values, shape);
}

Dims PerDimension(const Dims& values, int64_t rank, int64_t least, const char* what) {
  Dims each = values.size() == 1 ? Dims(rank, values[0]) : values;
  if (std::ssize(each) != rank || std::ranges::min(each) < least) {
    Fail(what, " needs ", rank, " values of at least ", least, ", not ",
         Shape(values.begin(), values.end()));
  }
  // Products of two such values cannot overflow.
  limits::kWindow.Check(std::ranges::max(each), what);
  return each;
}

void ExpectImage(const Tensor& x, int64_t spatial_rank) {
  if (x.dim() != spatial_rank + 1 && x.dim() != spatial_rank + 2)
    Fail("the input needs ", spatial_rank + 1, " or ", spatial_rank + 2, " dimensions");
}

void ExpectShapeIfGiven(const Tensor& operand, const Shape& shape, const char* what) {
  if (operand.defined()) ExpectEqual(operand.shape(), shape, what);
}

Tensor Pick(const Tensor& x, int64_t dim, const Tensor& positions) {
  dim = WrapDim(dim, x.dim());
  return reshape(index_select(x, dim, flatten(positions)),
                 internal::Splice(x.shape(), dim, dim + 1, positions.shape()));
}

Tensor MaskScores(const Tensor& scores, const Tensor& mask, double fill) {
  if (mask.dim() > scores.dim())
    Fail("the mask has more dimensions than the scores ", scores.shape());
  for (int64_t dim = -mask.dim(); dim < 0; ++dim) Stretches(mask.size(dim), scores.size(dim));
  return mask.dtype() == DType::kBool ? where(mask, scores, fill) : scores + mask;
}

}  // namespace isotrace::nn
