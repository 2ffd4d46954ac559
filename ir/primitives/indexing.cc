#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"

namespace isotrace::prim {
namespace {

void ExpectIndex(const Type& index, int64_t rank) {
  if (index.dtype() != DType::kInt64 && index.dtype() != DType::kInt32) {
    Fail("the index must be i64 or i32, not ", index.dtype());
  }
  if (index.rank() != rank) Fail("the index must have rank ", rank, ", not ", index.rank());
}

Shape SelectedShape(const Signature& call) {
  const Type &input = call.inputs[0], &index = call.inputs[1];
  ExpectIndex(index, 1);
  Shape shape = input.shape();
  shape[WrapDim(call.attr("dim").integer(), input.rank())] = index.size(0);
  return shape;
}

Shape GatheredShape(const Signature& call) {
  const Type &input = call.inputs[0], &index = call.inputs[1];
  ExpectIndex(index, input.rank());
  const int64_t along = WrapDim(call.attr("dim").integer(), input.rank());
  for (int64_t dim = 0; dim < input.rank(); ++dim) {
    if (dim != along && !Expect(index.size(dim) <= input.size(dim))) {
      Fail("the index is larger than the tensor in dimension ", dim);
    }
  }
  return index.shape();
}

template <Shape (*kPicked)(const Signature&)>
Types ReadRule(const Signature& call) {
  return {Type(call.inputs[0].dtype(), kPicked(call))};
}

template <Shape (*kPicked)(const Signature&)>
Types WriteRule(const Signature& call) {
  const Type &input = call.inputs[0], &source = call.inputs[2];
  ExpectSameDType(input, source);
  ExpectEqual(kPicked(call), source.shape(), "the shapes of the indexed part and the source");
  return {Type(input.dtype(), input.shape())};
}

Types CombineRule(const Signature& call) {
  const std::string& reduce = call.attr("reduce").string();
  if (reduce != "prod" && reduce != "amax" && reduce != "amin") {
    Fail("there is no reduction named '", reduce, "'");
  }
  if (reduce != "prod") ExpectNotComplex(call.inputs);
  return WriteRule<GatheredShape>(call);
}

Types NonzeroRule(const Signature& call) {
  Shape shape = {call.attr("size").size(), call.inputs[0].rank()};
  ExpectValidShape(shape);
  return {Type(DType::kInt64, std::move(shape))};
}

}  // namespace

ISOTRACE_EARLY const Op index_select("index_select(Tensor self, int dim, Tensor index)",
                                     ReadRule<SelectedShape>);
ISOTRACE_EARLY const Op index_add("index_add(Tensor self, int dim, Tensor index, Tensor source)",
                                  WriteRule<SelectedShape>);
ISOTRACE_EARLY const Op index_copy("index_copy(Tensor self, int dim, Tensor index, Tensor source)",
                                   WriteRule<SelectedShape>);
ISOTRACE_EARLY const Op gather("gather(Tensor self, int dim, Tensor index)",
                               ReadRule<GatheredShape>);
ISOTRACE_EARLY const Op scatter_add("scatter_add(Tensor self, int dim, Tensor index, Tensor src)",
                                    WriteRule<GatheredShape>);
ISOTRACE_EARLY const Op scatter("scatter(Tensor self, int dim, Tensor index, Tensor src)",
                                WriteRule<GatheredShape>);
ISOTRACE_EARLY const Op scatter_combine(
    "scatter_combine(Tensor self, int dim, Tensor index, Tensor src, str reduce)", CombineRule);
ISOTRACE_EARLY const Op nonzero_static("nonzero_static(Tensor self, SymInt size)", NonzeroRule);

}  // namespace isotrace::prim
