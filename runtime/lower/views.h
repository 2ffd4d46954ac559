// The calls that need no kernel, since they only set strides.
#ifndef ISOTRACE_RUNTIME_LOWER_VIEWS_H_
#define ISOTRACE_RUNTIME_LOWER_VIEWS_H_

#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

// A reshape that no strides can give is a copy.
Array LowerView(Lowering& lowering, const Node& view);
// One element with strides of 0, so it costs nothing until a kernel needs it dense.
Array LowerFull(Lowering& lowering, const Node& call);

Array Narrow(Array array, int64_t dim, int64_t start, int64_t length, int64_t step = 1);
// The part of `array` that a `slice` or a `slice_scatter` names.
Array SliceOf(const Lowering& lowering, const Array& array, const Node& call);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_VIEWS_H_
