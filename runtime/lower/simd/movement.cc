// Copies into parts of a result, and views that only this provider can take.
#include <algorithm>
#include <utility>
#include <vector>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/index/copy.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/views.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

// Where a value goes in the outermost cat.
struct Place {
  const Node* value;
  Extents corner;     // Of its first element.
  Extents direction;  // 1, or -1 where it is flipped.
};

// The operands of a cat, with those of the cats and flips inside it in their place.
std::vector<Place> LeavesOf(const Lowering& lowering, const Node& cat) {
  const int64_t rank = cat.type().rank();
  std::vector<Place> leaves, pending = {{&cat, Extents(rank, 0), Extents(rank, 1)}};
  while (!pending.empty()) {
    Place place = std::move(pending.back());
    pending.pop_back();
    const Node& call = *place.value;
    const Extents sizes = lowering.SizesOf(call);
    if (kernels::Product(sizes) == 0) continue;
    if (&call != &cat && !(IsInsideCat(call) && lowering.IsDeferred(call))) {
      leaves.push_back(std::move(place));
    } else if (call.Calls(prim::flip)) {
      for (const int64_t dim : WrapDims(call.attr("dims").dims(), rank)) {
        place.corner[dim] += place.direction[dim] * (sizes[dim] - 1);
        place.direction[dim] *= -1;
      }
      pending.push_back({call.input(0), place.corner, place.direction});
    } else {
      const int64_t dim = WrapDim(call.attr("dim").integer(), rank);
      for (const Node* part : call.inputs()) {
        pending.push_back({part, place.corner, place.direction});
        place.corner[dim] += place.direction[dim] * lowering.SizesOf(*part)[dim];
      }
    }
  }
  return leaves;
}

Arrays LowerCat(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const std::vector<Place> leaves = LeavesOf(lowering, call);
  Arrays inputs;
  for (const Place& leaf : leaves) inputs.push_back(lowering.ArrayOf(*leaf.value));
  if (inputs.empty()) return lowering.DenseResults(call);
  // The largest part gives the order in memory, so that channels-last images stay so.
  const auto size = [](const Array& part) { return part.layout.DistinctElements(); };
  const Layout layout = lowering.WantedLayout(call).value_or(
      Layout::Dense(lowering.SizesOf(call), std::ranges::max(inputs, {}, size).layout.Order()));
  std::vector<kernels::CopyPart> parts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Array& from = inputs[i];
    int64_t offset = 0;
    for (size_t dim = 0; dim < layout.rank(); ++dim) {
      const int64_t back = leaves[i].direction[dim] < 0 ? from.sizes()[dim] - 1 : 0;
      offset += (leaves[i].corner[dim] - back) * layout.strides[dim];
      from.offset += back * from.layout.strides[dim];
      from.layout.strides[dim] *= leaves[i].direction[dim];
    }
    parts.push_back({from.layout, {from.sizes(), layout.strides}, offset});
  }
  const Array out = lowering.plan().AddTemporary(call.type().dtype(), layout);
  lowering.plan().Emit(kernels::PrepareCopy(out.dtype, parts, lowering.threads()), inputs, {out});
  return {out};
}

Arrays LowerSliceScatter(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Array out =
      lowering.FreshCopy(*call.input(0), Layout::Dense(lowering.SizesOf(call)).Order());
  lowering.plan().Copy(lowering.ArrayOf(*call.input(1)), SliceOf(lowering, out, call));
  return {out};
}

// The windows overlap in memory, and nothing moves.
Arrays LowerUnfold(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  const Array source = lowering.ArrayOf(*call.input(0));
  if (source.layout.rank() == 0) return {};
  const int64_t dim = WrapDim(call.attr("dimension").integer(), std::ssize(source.sizes()));
  Layout windows{lowering.SizesOf(call), source.layout.strides};
  windows.strides.push_back(windows.strides[dim]);
  if (windows.sizes[dim] > 1) windows.strides[dim] *= call.attr("step").integer();
  return {source.With(windows)};
}

ISOTRACE_EARLY const SimdRule kMovementRules[] = {
    SimdRule({.op = "cat", .takes = IsPlainCat, .lower = LowerCat, .takes_empty = true}),
    SimdRule({.op = "slice_scatter",
              .takes = TakesAll,
              .lower = LowerSliceScatter,
              .takes_empty = true}),
    SimdRule({"unfold", TakesAll, LowerUnfold}),
};

}  // namespace
}  // namespace isotrace::runtime
