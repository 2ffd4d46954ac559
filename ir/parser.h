// Reads the text form of a graph, which docs/graphs.md specifies.
#ifndef ISOTRACE_IR_PARSER_H_
#define ISOTRACE_IR_PARSER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "isotrace/ir/graph.h"

namespace isotrace {

// The result is verified, and its captures hold nothing. An error gives the line and column. The
// ops must be registered: composites are when //tracer is linked.
absl::StatusOr<Graph> ParseGraph(std::string_view text);

}  // namespace isotrace

#endif  // ISOTRACE_IR_PARSER_H_
