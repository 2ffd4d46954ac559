// What the passes that replace calls by rule have in common.
#ifndef ISOTRACE_RUNTIME_PASSES_REWRITER_H_
#define ISOTRACE_RUNTIME_PASSES_REWRITER_H_

#include <optional>

#include "absl/types/span.h"
#include "isotrace/ir/graph.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {

class Rewriter {
 public:
  // Gives a node's replacement, or null. New calls go before the node.
  using Rule = Node* (*)(Rewriter&, Node&);

  Rewriter(Graph& graph, absl::Span<const Rule> rules) : graph_(graph), rules_(rules) {}

  // One sweep in the graph's order. Returns whether it replaced anything.
  bool Run();

  Graph& graph() { return graph_; }
  // Adds a call, and rewrites it too. Its operands are rewritten already, so this stays shallow.
  Node* Call(const Op& op, Nodes inputs, Attrs attrs = {});
  // Null if the call would be an error, or would need a guard that the graph does not have.
  Node* TryCall(const Op& op, Nodes inputs, Attrs attrs = {});
  Node* Reshape(Node* x, const Shape& shape);
  // Exchanges the last two dimensions.
  Node* Transpose(Node* x);

  // Wherever the graph's guards hold.
  bool HasTypeOf(const Node& a, const Node& b) const;
  bool EqualShapes(const Shape& a, const Shape& b) const;
  bool EqualSizes(const SymInt& a, const SymInt& b) const { return EqualShapes({a}, {b}); }

 private:
  Node* Rewrite(Node& node);
  void EraseUnused(Node* first, const Node* kept);
  bool CanReplace(const Node& node, const Node& replacement) const;

  Graph& graph_;
  absl::Span<const Rule> rules_;
  std::optional<ShapeEnv> strict_;
};

inline bool IsNumber(const Node& node, double value) { return NumberOf(node) == value; }
inline bool HasOneUse(const Node& node) { return node.users().size() == 1; }
// The order that exchanges the last two dimensions.
Dims Transposition(int64_t rank);

// A value times a number.
struct Scaled {
  Node* value;
  double factor = 1;
};
// `node` with the multiplications and divisions by numbers that it ends in taken off.
Scaled PeelFactors(Node* node);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_PASSES_REWRITER_H_
