// Keeps NaN and infinity through the oneDNN primitives that lose them.
#ifndef ISOTRACE_RUNTIME_LOWER_ONEDNN_REDO_H_
#define ISOTRACE_RUNTIME_LOWER_ONEDNN_REDO_H_

#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

// Emits steps that overwrite `out` with the reference result of `call`, and that run only if the
// compact f32 `input` has an element that is not finite, or whose square is not.
void RedoUnlessFinite(Lowering& lowering, const Node& call, const Array& input, const Array& out);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_ONEDNN_REDO_H_
