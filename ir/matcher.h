// Finds where a small graph occurs in a larger one.
#ifndef ISOTRACE_IR_MATCHER_H_
#define ISOTRACE_IR_MATCHER_H_

#include <optional>

#include "isotrace/ir/graph.h"

namespace isotrace {

struct Match {
  Nodes inputs;   // What the pattern's placeholders stand for.
  Nodes outputs;  // What its results stand for.
  Nodes calls;    // All the matched calls, in the pattern's order.
};

// Throws unless `pattern` can be searched for: its results are calls, they need all its
// placeholders and calls, and it has no captures and reads no size from data.
void CheckPattern(const Graph& pattern);

// An occurrence of `pattern` whose first result is `anchor`. Ops, attributes and numbers must be
// equal, commutative operands may be swapped, and a placeholder matches a value of any type. Only
// the results may have users outside the match.
std::optional<Match> MatchAt(const Graph& pattern, const Graph& graph, Node& anchor);

}  // namespace isotrace

#endif  // ISOTRACE_IR_MATCHER_H_
