// Masks that depend only on how far a query is after a key: causal, banded or sloping.
#ifndef ISOTRACE_RUNTIME_PASSES_DISTANCE_MASKS_H_
#define ISOTRACE_RUNTIME_PASSES_DISTANCE_MASKS_H_

#include "isotrace/runtime/passes/rewriter.h"

namespace isotrace::runtime {

// For such a mask of [..., queries, keys], a vector with its element (i, j) at i - j + keys - 1.
// Otherwise null, and the graph is unchanged.
Node* MaskByDistance(Rewriter& r, Node& mask, const SymInt& queries, const SymInt& keys);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_DISTANCE_MASKS_H_
