// Views, copies and indexing.
#include <algorithm>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/index/movement.h"
#include "isotrace/runtime/lower/lowering.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

Array Narrow(Array array, int64_t dim, int64_t start, int64_t length, int64_t step) {
  if (length > 0) array.offset += start * array.layout.strides[dim];
  // A lone element's step may be as large as an integer can be.
  if (length > 1) array.layout.strides[dim] *= step;
  array.layout.sizes[dim] = length;
  return array;
}

// `attrs` are those of slice and slice_scatter.
Array Slice(const Array& array, const Attrs& attrs) {
  const int64_t dim = WrapDim(attrs[0].integer(), std::ssize(array.sizes()));
  const int64_t step = attrs[3].integer();
  const SliceBounds bounds(array.sizes()[dim], attrs[1], attrs[2], step);
  return Narrow(array, dim, bounds.start.value(), bounds.length.value(), step);
}

// A copy to update. If nothing else needs the original, the two share memory and nothing moves.
Array FreshCopy(Lowering& lowering, const Node& node) {
  const Array original = lowering.ArrayOf(node);
  Array copy = lowering.plan().AddTemporary(original.dtype, Layout::Dense(original.sizes()));
  lowering.plan().Copy(original, copy);
  return copy;
}

std::optional<Array> LowerCat(Lowering& lowering, const Node& call) {
  const DType dtype = call.type().dtype();
  const auto converts = [&](const Node* part) { return part->type().dtype() != dtype; };
  if (std::ranges::any_of(call.inputs(), converts)) return std::nullopt;
  const int64_t dim = WrapDim(call.attrs()[0].integer(), call.type().rank());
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
    lowering.plan().Copy(part, Narrow(out, dim, start, part.sizes()[dim], 1));
    start += part.sizes()[dim];
  }
  return out;
}

// A step is given as much of the table as it touches, which is what the profile counts.
std::optional<Array> LowerIndexing(Lowering& lowering, const Node& call) {
  const bool adds = call.Calls(prim::index_add);
  const DType dtype = call.type().dtype();
  if (call.input(1)->type().dtype() != DType::kInt64 || (adds && dtype != DType::kFloat32)) {
    return std::nullopt;
  }
  PlanBuilder& plan = lowering.plan();
  const Array indices = plan.RowMajor(lowering.ArrayOf(*call.input(1)));
  const Extents sizes = lowering.SizesOf(*call.input(0));
  const int64_t dim = WrapDim(call.attrs()[0].integer(), std::ssize(sizes));
  const kernels::Slices slices{.dim = dim,
                               .outer = kernels::Product({sizes.begin(), sizes.begin() + dim}),
                               .size = sizes[dim],
                               .indices = indices.sizes()[0],
                               .inner = kernels::Product({sizes.begin() + dim + 1, sizes.end()})};
  if (!call.Calls(prim::index_select)) {
    const Array source = plan.RowMajor(lowering.ArrayOf(*call.input(2)));
    const Array table = FreshCopy(lowering, *call.input(0));
    plan.Emit(adds ? kernels::PrepareIndexAdd(slices) : kernels::PrepareIndexCopy(dtype, slices),
              {indices, source}, {table.With(source.layout)});
    return table;
  }
  const Array table = plan.RowMajor(lowering.ArrayOf(*call.input(0)));
  const Array out = plan.AddTemporary(dtype, Layout::Dense(lowering.SizesOf(call)));
  plan.Emit(kernels::PrepareIndexSelect(dtype, slices), {table.With(out.layout), indices}, {out});
  return out;
}

}  // namespace

Array LowerView(Lowering& lowering, const Node& view) {
  Array source = lowering.ArrayOf(*view.input(0));
  if (view.Calls(prim::slice)) return Slice(source, lowering.AttrsOf(view));
  if (view.Calls(prim::expand))
    return source.With(source.layout.BroadcastTo(lowering.SizesOf(view)));
  if (view.Calls(prim::permute)) return source.With(source.layout.Permuted(OrderOf(view)));
  const Extents sizes = lowering.SizesOf(view);
  if (std::optional<Layout> layout = source.layout.Reshaped(sizes)) {
    return source.With(*std::move(layout));
  }
  return lowering.plan().RowMajor(source).With(Layout::Dense(sizes));
}

std::optional<Array> LowerMovement(Lowering& lowering, const Node& call) {
  if (call.Calls(prim::cat)) return LowerCat(lowering, call);
  if (call.Calls(prim::index_select) || call.Calls(prim::index_add) ||
      call.Calls(prim::index_copy)) {
    return LowerIndexing(lowering, call);
  }
  if (!call.Calls(prim::slice_scatter)) return std::nullopt;
  const Array out = FreshCopy(lowering, *call.input(0));
  lowering.plan().Copy(lowering.ArrayOf(*call.input(1)), Slice(out, lowering.AttrsOf(call)));
  return out;
}

}  // namespace isotrace::runtime
