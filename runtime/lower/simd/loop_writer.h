// Writes one loop program, for some results of a fused group.
#ifndef ISOTRACE_RUNTIME_LOWER_SIMD_LOOP_WRITER_H_
#define ISOTRACE_RUNTIME_LOWER_SIMD_LOOP_WRITER_H_

#include <optional>

#include "absl/types/span.h"
#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

// Whether a loop program has steps for the call.
bool HasLoopSteps(const Node& call);

// Emits a loop over the compact `layout` that computes `calls`, which are in the graph's order, and
// defines `results`. Their other operands have arrays. With `tile_dim`, all reductions are over
// that dimension and the loop can use them. Without it they are totals.
void EmitLoop(Lowering& lowering, const kernels::Layout& layout, std::optional<size_t> tile_dim,
              absl::Span<const Node* const> calls, absl::Span<const Node* const> results);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_SIMD_LOOP_WRITER_H_
