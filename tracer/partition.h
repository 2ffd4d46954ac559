// Splits a program into the parts that a back end can run, and the rest.
#ifndef ISOTRACE_TRACER_PARTITION_H_
#define ISOTRACE_TRACER_PARTITION_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "isotrace/tracer/op_call.h"
#include "isotrace/tracer/program.h"

namespace isotrace {

// Whether the back end has a kernel for a call, judged by its op, attributes and types.
using Capability = absl::FunctionRef<bool(const Node&)>;

// Whether the back end can run `call`, whole or as the ops that it turns into. It asks through
// isolated traces, so a mode may use it in the middle of another trace.
bool IsSupported(const OpCall& call, Capability can_run);

// An equivalent program in which the supported calls are gathered into as few `partition` nodes as
// can be without a cycle. Such a node's first attribute is its subgraph, in which what the back end
// cannot run whole is opened. It is a composite that replays that subgraph, so the result runs
// anywhere, and a back end takes over by intercepting `partition` in a mode or an Interpreter.
// Effects and sizes read from data stay outside.
absl::StatusOr<Program> Partition(const Program& program, Capability can_run);

}  // namespace isotrace

#endif  // ISOTRACE_TRACER_PARTITION_H_
