// Matches a call's arguments against a graph's inputs, and checks its guards.
#ifndef ISOTRACE_IR_GRAPH_BINDINGS_H_
#define ISOTRACE_IR_GRAPH_BINDINGS_H_

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/graph.h"

namespace isotrace {

// The values of a graph's symbols for one call. They may be symbolic themselves: what the graph
// requires of them then becomes a guard of the enclosing trace.
class Bindings {
 public:
  // `arguments` has a type for each placeholder, and then optionally one for each capture, which
  // is needed where captures have symbolic sizes. Throws kInvalidArgument for a wrong count, dtype,
  // rank or static size, and kFailedPrecondition for a size that breaks its symbol's range or
  // disagrees with another use of the symbol.
  Bindings(const Graph& graph, const OperandTypes& arguments);

  // Checks each guard whose symbols are now all bound, once. Throws kFailedPrecondition with the
  // condition and the sizes.
  void CheckGuards();
  // Gives the symbol of an `item` node its value, and checks its range and the guards.
  void BindItem(const Node& item, const SymInt& value);

  bool Has(const Symbol& symbol) const { return values_.contains(symbol); }
  // As a lookup for Substitute.
  SymInt operator()(const Symbol& symbol) const;

 private:
  void Bind(const Symbol& symbol, const SymInt& value, const Node& binder);
  std::string Describe(const SymInt& size) const;

  const Graph* graph_;
  absl::flat_hash_map<Symbol, SymInt> values_;
  std::vector<bool> checked_;
};

// Throws unless `graph` has `count` placeholders.
void CheckArgumentCount(const Graph& graph, size_t count);

}  // namespace isotrace

#endif  // ISOTRACE_IR_GRAPH_BINDINGS_H_
