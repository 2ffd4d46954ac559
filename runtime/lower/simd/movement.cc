// Copies into parts of a result, and views that only this provider can take.
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/index/copy.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/views.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {
namespace {

using kernels::Layout;

Arrays LowerCat(Lowering& lowering, const Group& group) {
  const Node& call = group.call();
  // The operands, with those of inner cats in their place, and the corner where each starts.
  Arrays inputs;
  std::vector<Extents> corners;
  std::vector<std::pair<const Node*, Extents>> pending = {{&call, Extents(call.type().rank())}};
  while (!pending.empty()) {
    auto [cat, corner] = std::move(pending.back());
    pending.pop_back();
    const int64_t dim = WrapDim(cat->attr("dim").integer(), call.type().rank());
    for (const Node* part : cat->inputs()) {
      const Extents sizes = lowering.SizesOf(*part);
      if (IsInnerCat(*part) && lowering.IsDeferred(*part)) {
        pending.emplace_back(part, corner);
      } else if (kernels::Product(sizes) > 0) {
        inputs.push_back(lowering.ArrayOf(*part));
        corners.push_back(corner);
      }
      corner[dim] += sizes[dim];
    }
  }
  if (inputs.empty()) return lowering.DenseResults(call);
  // The largest part gives the order in memory, so that channels-last images stay so.
  const auto size = [](const Array& part) { return part.layout.DistinctElements(); };
  const Layout layout = lowering.WantedLayout(call).value_or(
      Layout::Dense(lowering.SizesOf(call), std::ranges::max(inputs, {}, size).layout.Order()));
  std::vector<kernels::CopyPart> parts;
  for (size_t i = 0; i < inputs.size(); ++i) {
    parts.push_back({inputs[i].layout,
                     {inputs[i].sizes(), layout.strides},
                     std::inner_product(corners[i].begin(), corners[i].end(),
                                        layout.strides.begin(), int64_t{0})});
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

ISOTRACE_EARLY const SimdRule kRules[] = {
    SimdRule({.op = "cat", .takes = IsPlainCat, .lower = LowerCat, .takes_empty = true}),
    SimdRule({.op = "slice_scatter",
              .takes = TakesAll,
              .lower = LowerSliceScatter,
              .takes_empty = true}),
    SimdRule({"unfold", TakesAll, LowerUnfold}),
};

}  // namespace
}  // namespace isotrace::runtime
