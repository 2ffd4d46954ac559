#include <algorithm>

#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

Types ReshapeRule(const Signature& call) {
  const Type& input = call.inputs[0];
  const SymInt count = input.numel();
  Shape shape = call.attr("shape").shape();
  SymInt* inferred = std::ranges::find_if(shape, [](const SymInt& size) { return size.Is(-1); });
  if (inferred != shape.end()) *inferred = 1;
  ExpectValidShape(shape);
  if (inferred != shape.end()) {
    const SymInt rest = NumElements(shape);
    if (!Expect(rest != 0)) Fail("-1 is ambiguous beside a size of 0");
    *inferred = count / rest;
  }
  if (!Expect(NumElements(shape) == count)) {
    Fail(count, " elements do not fill the shape ", call.attr("shape").shape());
  }
  return {Type(input.dtype(), std::move(shape))};
}

Types PermuteRule(const Signature& call) {
  const Type& input = call.inputs[0];
  const Dims order = call.attr("dims").dims();
  if (std::ssize(order) != input.rank())
    Fail("it needs ", input.rank(), " dimensions, not ", order.size());
  WrapDims(order, input.rank());
  Shape shape;
  for (const int64_t dim : order) shape.push_back(input.size(dim));
  return {Type(input.dtype(), std::move(shape))};
}

Types ExpandRule(const Signature& call) {
  const Type& input = call.inputs[0];
  Shape shape = call.attr("size").shape();
  const int64_t added = std::ssize(shape) - input.rank();
  if (added < 0) Fail("the shape ", shape, " has too few dimensions");
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    SymInt& size = shape[added + dim];
    if (size.Is(-1)) size = input.size(dim);
    Stretches(input.size(dim), size);
  }
  ExpectValidShape(shape);
  return {Type(input.dtype(), std::move(shape))};
}

Shape SliceShape(const Signature& call) {
  Shape shape = call.inputs[0].shape();
  SymInt& size = shape[WrapDim(call.attr("dim").integer(), std::ssize(shape))];
  size =
      SliceBounds(size, call.attr("start"), call.attr("end"), call.attr("step").integer()).length;
  return shape;
}

Types SliceRule(const Signature& call) { return {Type(call.inputs[0].dtype(), SliceShape(call))}; }

Types SliceScatterRule(const Signature& call) {
  const Type &input = call.inputs[0], &source = call.inputs[1];
  ExpectSameDType(input, source);
  ExpectEqual(SliceShape(call), source.shape(), "the shapes of the slice and the source");
  return {Type(input.dtype(), input.shape())};
}

Types CatRule(const Signature& call) {
  if (call.inputs.size() == 0) Fail("it needs at least one tensor");
  Shape shape = call.inputs[0].shape();
  DType dtype = call.inputs[0].dtype();
  const int64_t dim = WrapDim(call.attr("dim").integer(), std::ssize(shape));
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const Type& part = call.inputs[i];
    if (part.rank() != std::ssize(shape))
      Fail("ranks differ: ", shape.size(), " and ", part.rank());
    for (int64_t other = 0; other < part.rank(); ++other) {
      if (other != dim)
        ExpectEqual(shape[other], part.size(other), "sizes off the joined dimension");
    }
    shape[dim] += part.size(dim);
    dtype = PromoteTypes(dtype, part.dtype());
  }
  return {Type(dtype, std::move(shape))};
}

Types FlipRule(const Signature& call) {
  const Type& input = call.inputs[0];
  WrapDims(call.attr("dims").dims(), input.rank());
  return {Type(input.dtype(), input.shape())};
}

Types BitcastRule(const Signature& call) {
  const Type& input = call.inputs[0];
  const DType dtype = call.attr("dtype").dtype();
  if (!input.is_tensor()) Fail("it needs a tensor");
  if (dtype == DType::kBool) Fail("a byte other than 0 or 1 is no bool; compare with 0 instead");
  const size_t from = ByteSize(input.dtype()), to = ByteSize(dtype);
  Shape shape = input.shape();
  if (from > to) shape.push_back(from / to);
  if (from < to) {
    if (shape.empty() || !Expect(shape.back() == to / from))
      Fail("the last dimension must have size ", to / from, " to fill one ", dtype);
    shape.pop_back();
  }
  return {Type(dtype, std::move(shape))};
}

}  // namespace

ISOTRACE_EARLY const Op reshape("reshape(Tensor self, SymInt[] shape)", ReshapeRule,
                                {.view = true});
ISOTRACE_EARLY const Op permute("permute(Tensor self, int[] dims)", PermuteRule, {.view = true});
ISOTRACE_EARLY const Op expand("expand(Tensor self, SymInt[] size)", ExpandRule, {.view = true});
ISOTRACE_EARLY const Op slice("slice(Tensor self, int dim, SymInt? start, SymInt? end, int step)",
                              SliceRule, {.view = true});
ISOTRACE_EARLY const Op slice_scatter(
    "slice_scatter(Tensor self, Tensor src, int dim, SymInt? start, SymInt? end, int step)",
    SliceScatterRule);
ISOTRACE_EARLY const Op cat("cat(Tensor[] tensors, int dim)", CatRule);
ISOTRACE_EARLY const Op flip("flip(Tensor self, int[] dims)", FlipRule);
ISOTRACE_EARLY const Op bitcast("iso::bitcast(Tensor self, DType dtype)", BitcastRule,
                                {.continuity = Continuity::kJumps, .never_emulated = true});

}  // namespace isotrace::prim
