// Copies and indexing.
#include "isotrace/kernels/simd/index/movement.h"

#include <algorithm>

#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/views.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

// A copy to update. If nothing else needs the original, the two share memory and nothing moves.
Array FreshCopy(Lowering& lowering, const Node& node) {
  const Array original = lowering.ArrayOf(node);
  Array copy = lowering.plan().AddTemporary(original.dtype, Layout::Dense(original.sizes()));
  lowering.plan().Copy(original, copy);
  return copy;
}

bool ConvertsNothing(const Node& cat) {
  return std::ranges::all_of(
      cat.inputs(), [&](const Node* part) { return part->type().dtype() == cat.type().dtype(); });
}

Arrays LowerCat(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const DType dtype = call.type().dtype();
  const int64_t dim = WrapDim(call.attr("dim").integer(), call.type().rank());
  // The largest part gives the order in memory, so that channels-last images stay so.
  Layout largest;
  for (const Node* input : call.inputs()) {
    const Layout part = lowering.ArrayOf(*input).layout;
    if (largest.rank() == 0 || part.numel() > largest.numel()) largest = part;
  }
  const Layout layout =
      lowering.WantedLayout(call).value_or(Layout::Dense(lowering.SizesOf(call), largest.Order()));
  const Array out = lowering.plan().AddTemporary(dtype, layout);
  int64_t start = 0;
  for (const Node* input : call.inputs()) {
    const Array part = lowering.ArrayOf(*input);
    lowering.plan().Copy(part, Narrow(out, dim, start, part.sizes()[dim]));
    start += part.sizes()[dim];
  }
  return {out};
}

Arrays LowerSliceScatter(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Array out = FreshCopy(lowering, *call.input(0));
  lowering.plan().Copy(lowering.ArrayOf(*call.input(1)), SliceOf(lowering, out, call));
  return {out};
}

bool HasLongIndices(const Node& call) { return call.input(1)->type().dtype() == DType::kInt64; }
bool AddsFloats(const Node& call) { return HasLongIndices(call) && TakesF32(call); }

// A step is given as much of the table as it touches, which is what the profile counts.
Arrays LowerIndexing(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const kernels::Threads& threads = lowering.threads();
  const bool adds = call.Calls(prim::index_add);
  const DType dtype = call.type().dtype();
  PlanBuilder& plan = lowering.plan();
  const Array indices = plan.RowMajor(lowering.ArrayOf(*call.input(1)));
  const Extents sizes = lowering.SizesOf(*call.input(0));
  const int64_t dim = WrapDim(call.attr("dim").integer(), std::ssize(sizes));
  const kernels::Slices slices{.dim = dim,
                               .outer = kernels::Product({sizes.begin(), sizes.begin() + dim}),
                               .size = sizes[dim],
                               .indices = indices.sizes()[0],
                               .inner = kernels::Product({sizes.begin() + dim + 1, sizes.end()})};
  if (!call.Calls(prim::index_select)) {
    const Array source = plan.RowMajor(lowering.ArrayOf(*call.input(2)));
    const Array table = FreshCopy(lowering, *call.input(0));
    plan.Emit(adds ? kernels::PrepareIndexAdd(slices, threads)
                   : kernels::PrepareIndexCopy(dtype, slices, threads),
              {indices, source}, {table.With(source.layout)});
    return {table};
  }
  const Array table = plan.RowMajor(lowering.ArrayOf(*call.input(0)));
  const Array out = plan.AddTemporary(dtype, Layout::Dense(lowering.SizesOf(call)));
  plan.Emit(kernels::PrepareIndexSelect(dtype, slices, threads), {table.With(out.layout), indices},
            {out});
  return {out};
}

ISOTRACE_EARLY const SimdRule kRules[] = {
    SimdRule({"cat", ConvertsNothing, LowerCat}),
    SimdRule({"slice_scatter", TakesAll, LowerSliceScatter}),
    SimdRule({"index_select", HasLongIndices, LowerIndexing}),
    SimdRule({"index_copy", HasLongIndices, LowerIndexing}),
    SimdRule({"index_add", AddsFloats, LowerIndexing}),
};

}  // namespace
}  // namespace isotrace::runtime
