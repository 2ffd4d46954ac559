// The graph passes of Compile, beyond those of isotrace/ir/passes.h.
#ifndef ISOTRACE_RUNTIME_PASSES_PASSES_H_
#define ISOTRACE_RUNTIME_PASSES_PASSES_H_

#include <functional>

#include "isotrace/ir/graph.h"

namespace isotrace::runtime {

// Whether a call that could be opened has a kernel.
using Keeps = std::function<bool(const Node&)>;

// Replaces each other one by KernelDecompositions. The second leaves those that
// RecognizeAttention looks for.
bool OpenComposites(Graph& graph, const Keeps& keeps);
bool OpenCompositesAboveSoftmax(Graph& graph, const Keeps& keeps);

// Removes identities, merges views, and moves views from between calls that could be fused.
bool Simplify(Graph& graph);

// Replaces the formulas of gelu, silu and hardswish with those ops.
bool RecognizeActivations(Graph& graph);

// Replaces softmax(q k' scale + mask) v with one call, and lets grouped heads share their keys and
// values with no copy.
bool RecognizeAttention(Graph& graph);

// The rest need the values of captures, and so are not for subgraphs, which can have none.

// Replaces calls on captured tensors with their results.
bool FoldConstants(Graph& graph);

// Turns the arithmetic with constants that follows a product, such as a bias and then a batch norm,
// into one scale and one bias for each channel.
bool FoldAffine(Graph& graph);

// Turns the products of one value with several constant matrices into slices of one product.
// With `quantizes`, the matrices that will be quantised stay apart from those that will not.
bool MergeProjections(Graph& graph, bool quantizes);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_PASSES_H_
