// Finds the convolutions whose users would magnify Winograd's rounding errors.
#ifndef ISOTRACE_RUNTIME_PASSES_EXACTNESS_H_
#define ISOTRACE_RUNTIME_PASSES_EXACTNESS_H_

#include "absl/container/flat_hash_set.h"
#include "isotrace/ir/graph.h"

namespace isotrace::runtime {

// The convolutions whose results are compared, rounded or divided by, with no product between. A
// direct convolution counts a mask's pixels exactly, and programs rely on that. What goes into or
// comes out of a subgraph is taken to be used so. Takes time linear in the graph's size.
absl::flat_hash_set<const Node*> ConvolutionsReadExactly(const Graph& graph, bool is_subgraph);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_EXACTNESS_H_
