// Checks that a graph is well formed.
#ifndef ISOTRACE_IR_VERIFIER_H_
#define ISOTRACE_IR_VERIFIER_H_

#include "absl/status/status.h"
#include "isotrace/ir/graph.h"

namespace isotrace {

// Every value and symbol is defined before its use, every call fits its schema, every type is what
// the shape rule gives, and the guards imply all that the rules require. Subgraphs are checked too.
absl::Status Verify(const Graph& graph);

}  // namespace isotrace

#endif  // ISOTRACE_IR_VERIFIER_H_
