// Copies one graph's calls into another.
#ifndef ISOTRACE_IR_INLINE_H_
#define ISOTRACE_IR_INLINE_H_

#include <optional>

#include "isotrace/ir/graph.h"

namespace isotrace {

// Adds the calls of `body` to `graph` at its insertion point, with `arguments` for the
// placeholders, and returns the values of its results. Its guards and captures join those of
// `graph`. The new nodes keep their origins, unless `origin` is given.
Nodes Inline(Graph& graph, const Graph& body, const Nodes& arguments,
             const std::optional<Origin>& origin = {});

}  // namespace isotrace

#endif  // ISOTRACE_IR_INLINE_H_
