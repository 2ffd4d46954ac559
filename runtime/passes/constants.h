// The values of the constants of a graph, for passes that build new ones from them.

#ifndef ISOTRACE_RUNTIME_PASSES_CONSTANTS_H_
#define ISOTRACE_RUNTIME_PASSES_CONSTANTS_H_

#include "isotrace/ir/node.h"
#include "isotrace/tracer/tensor.h"

namespace isotrace::runtime {

// Whether a few calls of fixed sizes make it from captures and numbers.
bool IsConstantExpression(const Node& node);
// Runs those calls. The caller has isolated itself from any mode.
Tensor ValueOf(const Node& constant);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_CONSTANTS_H_
