#include <algorithm>

#include "isotrace/ir/base/emulated.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

DType SumType(DType dtype) { return IsInexact(dtype) ? dtype : DType::kInt64; }

// An op with no identity element cannot reduce a dimension of size 0.
Shape ReducedShape(const Type& input, const Dims& dims, bool keepdim, bool has_identity) {
  const Dims reduced = ReducedDims(dims, input.rank());
  Shape shape;
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (!std::ranges::count(reduced, dim)) {
      shape.push_back(input.size(dim));
      continue;
    }
    if (!has_identity && !Expect(input.size(dim) >= 1)) Fail("dimension ", dim, " is empty");
    if (keepdim) shape.push_back(1);
  }
  return shape;
}

Types SumRule(const Signature& call) {
  const Type& input = call.inputs[0];
  return {Type(SumType(input.dtype()),
               ReducedShape(input, call.attr("dim").dims(), call.attr("keepdim").boolean(), true))};
}

Types ExtremumRule(const Signature& call) {
  ExpectNotComplex(call.inputs);
  const Type& input = call.inputs[0];
  return {Type(input.dtype(), ReducedShape(input, call.attr("dim").dims(),
                                           call.attr("keepdim").boolean(), false))};
}

Types PositionRule(const Signature& call) {
  ExpectNotComplex(call.inputs);
  return {Type(DType::kInt64, ReducedShape(call.inputs[0], {call.attr("dim").integer()},
                                           call.attr("keepdim").boolean(), false))};
}

Types CumsumRule(const Signature& call) {
  const Type& input = call.inputs[0];
  WrapDim(call.attr("dim").integer(), input.rank());
  return {Type(SumType(input.dtype()), input.shape())};
}

Types TopRule(const Signature& call) {
  ExpectNotComplex(call.inputs);
  Shape shape = call.inputs[0].shape();
  SymInt& size = shape[WrapDim(call.attr("dim").integer(), std::ssize(shape))];
  const SymInt& count = call.attr("k").size();
  if (!Expect(count >= 0) || !Expect(count <= size)) {
    Fail("k must be from 0 to the size ", size, ", not ", count);
  }
  size = count;
  return {Type(DType::kInt64, std::move(shape))};
}

Types PartialSortRule(const Signature& call) {
  const Type positions = TopRule(call)[0];
  return {Type(call.inputs[0].dtype(), positions.shape()), positions};
}

Types RecurrenceRule(const Signature& call) {
  const Type &factors = call.inputs[0], &terms = call.inputs[1];
  ExpectSameDType(factors, terms);
  ExpectEqual(factors.shape(), terms.shape(), "the shapes of the factors and the terms");
  WrapDim(call.attr("dim").integer(), terms.rank());
  return {Type(terms.dtype(), terms.shape())};
}

Types MatmulRule(const Signature& call) {
  const Type &left = call.inputs[0], &right = call.inputs[1];
  ExpectSameDType(left, right);
  if (left.dtype() == DType::kBool) Fail("it is not defined for bool");
  if (left.rank() < 2 || right.rank() < 2) Fail("both operands need at least 2 dimensions");
  ExpectEqual(left.size(-1), right.size(-2), "the inner sizes");
  Shape shape = BroadcastShapes({left.shape().begin(), left.shape().end() - 2},
                                {right.shape().begin(), right.shape().end() - 2});
  shape.insert(shape.end(), {left.size(-2), right.size(-1)});
  return {Type(left.dtype(), std::move(shape))};
}

}  // namespace

ISOTRACE_EARLY const Op sum("sum(Tensor self, int[] dim, bool keepdim)", SumRule,
                            {.reduction = true});
ISOTRACE_EARLY const Op amax("amax(Tensor self, int[] dim, bool keepdim)", ExtremumRule,
                             {.reduction = true});
ISOTRACE_EARLY const Op amin("amin(Tensor self, int[] dim, bool keepdim)", ExtremumRule,
                             {.reduction = true});
ISOTRACE_EARLY const Op argmax("argmax(Tensor self, int dim, bool keepdim)", PositionRule);
ISOTRACE_EARLY const Op argmin("argmin(Tensor self, int dim, bool keepdim)", PositionRule);
ISOTRACE_EARLY const Op cumsum("cumsum(Tensor self, int dim)", CumsumRule);
ISOTRACE_EARLY const Op argtopk("argtopk(Tensor self, int dim, SymInt k, bool largest)", TopRule);
ISOTRACE_EARLY const Op
    partial_sort("iso::partial_sort(Tensor self, int dim, SymInt k, bool largest) -> Tensor[]",
                 PartialSortRule, {.continuity = Continuity::kJumps});
ISOTRACE_EARLY const Op
    linear_recurrence("linear_recurrence(Tensor factors, Tensor terms, int dim)", RecurrenceRule);
ISOTRACE_EARLY const Op matmul("matmul(Tensor self, Tensor other)", MatmulRule);

}  // namespace isotrace::prim
