#include "isotrace/runtime/lower/views.h"

#include <algorithm>
#include <utility>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/core/window.h"
#include "isotrace/kernels/reference/kernels.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {

using kernels::Layout;

namespace {

// For a reshape that has to copy. An image is channels-last if its channels were innermost, or if a
// convolution is next.
Layout LayoutOfCopy(const Lowering& lowering, const Node& reshape, const Layout& source,
                    const Extents& sizes) {
  if (sizes.size() < 3 || source.numel() == 0 || lowering.WantedLayout(reshape))
    return Layout::Dense(sizes);
  Layout image = kernels::ChannelsLast(sizes);
  const std::optional<Layout> target = image.Reshaped(source.sizes);
  bool suits = std::ranges::any_of(reshape.users(), [&](const Node* user) {
    return user->Calls(prim::convolution) && user->input(0) == &reshape;
  });
  for (size_t dim = 0; target && dim < source.rank(); ++dim)
    suits |= source.sizes[dim] > 1 && source.strides[dim] == 1 && target->strides[dim] < sizes[1];
  return target && suits ? image : Layout::Dense(sizes);
}

}  // namespace

Array Narrow(Array array, int64_t dim, int64_t start, int64_t length, int64_t step) {
  if (length > 0) array.offset += start * array.layout.strides[dim];
  // A lone element's step may be as large as an integer can be.
  if (length > 1) array.layout.strides[dim] *= step;
  array.layout.sizes[dim] = length;
  return array;
}

Array SliceOf(const Lowering& lowering, const Array& array, const Node& call) {
  const int64_t dim = WrapDim(call.attr("dim").integer(), std::ssize(array.sizes()));
  const int64_t step = call.attr("step").integer();
  const SliceBounds bounds(array.sizes()[dim], lowering.AttrOf(call, "start"),
                           lowering.AttrOf(call, "end"), step);
  return Narrow(array, dim, bounds.start.value(), bounds.length.value(), step);
}

Array LowerView(Lowering& lowering, const Node& view) {
  Array source = lowering.ArrayOf(*view.input(0));
  if (view.Calls(prim::slice)) return SliceOf(lowering, source, view);
  if (view.Calls(prim::expand))
    return source.With(source.layout.BroadcastTo(lowering.SizesOf(view)));
  if (view.Calls(prim::permute)) return source.With(source.layout.Permuted(OrderOf(view)));
  const Extents sizes = lowering.SizesOf(view);
  if (std::optional<Layout> layout = source.layout.Reshaped(sizes)) {
    return source.With(*std::move(layout));
  }
  const Layout layout = LayoutOfCopy(lowering, view, source.layout, sizes);
  return lowering.plan()
      .InLayout(source, layout.Reshaped(source.sizes()).value_or(Layout::Dense(source.sizes())))
      .With(layout);
}

Array LowerFull(Lowering& lowering, const Node& call) {
  const DType dtype = call.type().dtype();
  int64_t bits = 0;
  const Buffer element{dtype, {}, &bits};
  reference::FindKernel(prim::full)({prim::full, {}, lowering.AttrsOf(call), {&element, 1}, dtype});
  const Array scalar = lowering.plan().AddScalar(dtype, bits);
  return scalar.With(scalar.layout.BroadcastTo(lowering.SizesOf(call)));
}

}  // namespace isotrace::runtime
