// The graph passes of Compile, beyond those of isotrace/ir/passes.h.
#ifndef ISOTRACE_RUNTIME_PASSES_PASSES_H_
#define ISOTRACE_RUNTIME_PASSES_PASSES_H_

#include <functional>

#include "isotrace/ir/graph.h"

namespace isotrace::runtime {

// Whether a call that could be opened has a kernel.
using Keeps = std::function<bool(const Node&)>;

// Replaces each other one by KernelDecompositions, and opens emulated calls. The second leaves
// those that later passes look for.
bool OpenComposites(Graph& graph, const Keeps& keeps);
bool OpenCompositesButPatterns(Graph& graph, const Keeps& keeps);

// Opening a call on 16-bit floats leaves conversions around it. The first pass, before that, marks
// the program's own. The second then computes in f32 from one such call to the next. Neither
// touches a call that `is_taken`.
bool MarkRoundings(Graph& graph, const Keeps& is_taken);
bool KeepF32(Graph& graph, const Keeps& is_taken);

// Whether an opened graph has products, and all but small ones widen both operands from bf16.
bool MultipliesOnlyBf16(const Graph& graph);

// Removes identities, merges views, and moves views from between calls that could be fused.
bool Simplify(Graph& graph);

// Replaces the formulas of gelu, silu and hardswish with those ops.
bool RecognizeActivations(Graph& graph);

// Replaces softmax(q k' scale + mask) v with one call.
bool RecognizeAttention(Graph& graph);
// Gives attention its repeated heads as a view. The views that lead to it must have been merged.
bool RecognizeGroupedHeads(Graph& graph);

// The rest need the values of captures, and so are not for subgraphs, which can have none.

// Stores constant matrices of products, and with `tables` those that are only looked up, as
// integers behind `dequantize`.
bool QuantizeWeights(Graph& graph, int bits, bool tables);

// Writes the formula of `dequantize`, and products with constant bytes, with that op.
bool RecognizeIntegers(Graph& graph);

// Leaves IsIntegerWeights only on the products that can pack them, and marks with kInt8Operand
// those that will multiply integers: where the program has quantised both operands, or all if
// `rounds`. That also quantises filters.
bool PlanIntegerProducts(Graph& graph, bool rounds, const Keeps& is_taken);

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
