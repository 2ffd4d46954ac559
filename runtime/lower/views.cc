#include "isotrace/runtime/lower/views.h"

#include <utility>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/reference/kernels.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {

using kernels::Layout;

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
  return lowering.plan().RowMajor(source).With(Layout::Dense(sizes));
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
