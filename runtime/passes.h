// The graph passes of Compile, beyond those of isotrace/ir/passes.h.
#ifndef ISOTRACE_RUNTIME_PASSES_H_
#define ISOTRACE_RUNTIME_PASSES_H_

#include "isotrace/ir/graph.h"

namespace isotrace::runtime {

// Replaces each composite that has no kernel with the calls that define it.
bool OpenComposites(Graph& graph);

// Removes identities, merges views, and moves views from between calls that could be fused.
bool Simplify(Graph& graph);

// Replaces calls on captured tensors with their results. Not for subgraphs, which can have no
// captures.
bool FoldConstants(Graph& graph);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_H_
