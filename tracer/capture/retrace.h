// Tracing a graph again, to open its ops or to show them to modes.
#ifndef ISOTRACE_TRACER_CAPTURE_RETRACE_H_
#define ISOTRACE_TRACER_CAPTURE_RETRACE_H_

#include "isotrace/tracer/capture/recorder.h"
#include "isotrace/tracer/interpreter.h"

namespace isotrace::internal {

// Traces a replay of `graph`, keeping its inputs, symbols and guards.
Graph Retrace(const Graph& graph, RecorderOptions options);

bool HasSubgraph(const OpCall& call);
// `call` with each of its subgraphs retraced.
OpCall RetraceSubgraphs(const OpCall& call, const RecorderOptions& options);

// The interpreter behind Program::Call.
class Replay final : public Interpreter {
 public:
  using Interpreter::Interpreter;
  using Interpreter::RunWithCaptures;

 private:
  Tensors RunCall(const Node& node, const OpCall& call) override;
};

}  // namespace isotrace::internal

#endif  // ISOTRACE_TRACER_CAPTURE_RETRACE_H_
