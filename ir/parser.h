// Reads the text form of a graph, which docs/graphs.md specifies.
#ifndef ISOTRACE_IR_PARSER_H_
#define ISOTRACE_IR_PARSER_H_

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "isotrace/ir/graph.h"

namespace isotrace {

// The result is verified, and its captures hold nothing. An error gives the line and column. The
// ops must be registered: composites are when //tracer is linked.
absl::StatusOr<Graph> ParseGraph(std::string_view text);

namespace internal {

struct OpenedCall {
  Nodes calls, results;
};

// Text may name an op that no graph holds, such as `nonzero`. For one of those, an opener adds the
// calls that it is made of. Only the tracer knows them, and sets it as the program starts.
using CallOpener = std::optional<OpenedCall> (*)(Graph& graph, const Op& op, const Nodes& inputs,
                                                 const Attrs& attrs);
void SetCallOpener(CallOpener opener);

}  // namespace internal

}  // namespace isotrace

#endif  // ISOTRACE_IR_PARSER_H_
