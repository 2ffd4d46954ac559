// Running totals, sorting and searching.
#include "isotrace/kernels/simd/axis/axis.h"

#include <algorithm>

#include "isotrace/kernels/simd/index/nonzero.h"
#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

using kernels::Running;

DType DTypeOfOperands(const Node& call) { return call.input(0)->type().dtype(); }

// KernelDecompositions widens the others.
bool HasWideTensors(const Node& call) {
  return std::ranges::all_of(call.inputs(), [&](const Node* input) {
    const Type& type = input->type();
    return type.rank() > 0 && type.dtype() == DTypeOfOperands(call) && ByteSize(type.dtype()) >= 4;
  });
}

bool KeepsWideType(const Node& call) {
  return HasWideTensors(call) && call.types()[0].dtype() == DTypeOfOperands(call);
}

kernels::Lines LinesOf(const Lowering& lowering, const Node& call) {
  const Extents sizes = lowering.SizesOf(*call.input(0));
  const auto along = sizes.begin() + WrapDim(call.attr("dim").integer(), std::ssize(sizes));
  return {kernels::Product({sizes.begin(), along}), *along,
          kernels::Product({along + 1, sizes.end()})};
}

template <Running kRunning>
Arrays LowerRunning(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  return lowering.EmitDense(
      call, kernels::PrepareRunning(kRunning, DTypeOfOperands(call), LinesOf(lowering, call),
                                    lowering.threads()));
}

Arrays LowerSort(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const kernels::PartialSort sort{.lines = LinesOf(lowering, call),
                                  .k = lowering.AttrOf(call, "k").integer(),
                                  .largest = call.attr("largest").boolean(),
                                  .gives_values = call.is_tuple()};
  return lowering.EmitDense(
      call, kernels::PreparePartialSort(DTypeOfOperands(call), sort, lowering.threads()));
}

Arrays LowerSearch(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Extents sorted = lowering.SizesOf(*call.input(0));
  const int64_t rows = kernels::Product(sorted) / sorted.back();
  const kernels::Search search{rows, sorted.back(), kernels::Product(lowering.SizesOf(call)) / rows,
                               call.attr("right").boolean()};
  return lowering.EmitDense(
      call, kernels::PrepareSearch(DTypeOfOperands(call), search, lowering.threads()));
}

bool ReadsBools(const Node& call) { return DTypeOfOperands(call) == DType::kBool; }

Arrays LowerNonzero(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  return lowering.EmitDense(
      call, kernels::PrepareNonzero(lowering.SizesOf(*call.input(0)), lowering.SizesOf(call)[0],
                                    lowering.threads()));
}

ISOTRACE_EARLY const SimdRule kAxisRules[] = {
    SimdRule({"cumsum", KeepsWideType, LowerRunning<Running::kSum>}),
    SimdRule({"cumprod", KeepsWideType, LowerRunning<Running::kProduct>}),
    SimdRule({"linear_recurrence", HasWideTensors, LowerRunning<Running::kRecurrence>}),
    SimdRule({"cummax", HasWideTensors, LowerRunning<Running::kMaximum>}),
    SimdRule({"cummin", HasWideTensors, LowerRunning<Running::kMinimum>}),
    SimdRule({"argtopk", HasWideTensors, LowerSort}),
    SimdRule({"iso::partial_sort", HasWideTensors, LowerSort}),
    SimdRule({"searchsorted", HasWideTensors, LowerSearch}),
    SimdRule({"nonzero_static", ReadsBools, LowerNonzero}),
};

}  // namespace
}  // namespace isotrace::runtime
