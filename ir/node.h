// One step of a graph, and the value that it gives.
#ifndef ISOTRACE_IR_NODE_H_
#define ISOTRACE_IR_NODE_H_

#include <any>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "isotrace/ir/op.h"
#include "isotrace/ir/printable.h"

namespace isotrace {

class Node;
using Nodes = absl::InlinedVector<Node*, 3>;

// Where in the user's program a node was made.
struct Origin {
  std::source_location source;
  std::shared_ptr<const std::string> scope;  // Null outside every scope.
};

// "model.cc:12", or "" for an unknown place.
std::string ToString(const std::source_location& source);

// A graph owns its nodes and is the only one to change them.
class Node {
 public:
  enum class Kind : uint8_t {
    kPlaceholder,  // An argument.
    kCapture,      // A value that the traced function closed over: FX's get_attr.
    kCall,
    kOutput,
    kLiteral,  // A number, or none, as an operand. It is not among the graph's steps.
  };

  Kind kind() const { return kind_; }
  bool is_input() const { return kind_ == Kind::kPlaceholder || kind_ == Kind::kCapture; }
  bool is_call() const { return kind_ == Kind::kCall; }
  bool is_literal() const { return kind_ == Kind::kLiteral; }
  bool Calls(const Op& op) const { return op_ == &op; }

  // Unique in the graph, and an identifier.
  std::string name() const;
  // Unique in the graph and below its id_limit(), to index side tables.
  size_t id() const { return id_; }

  // Only a call has an op.
  const Op& op() const { return *op_; }
  // The tensor operands in schema order, or the graph's results.
  const Nodes& inputs() const { return inputs_; }
  Node* input(size_t index) const { return inputs_[index]; }
  OperandTypes input_types() const;
  const Attrs& attrs() const { return attrs_; }
  // By its name in the op's schema. Throws if there is none.
  const Attr& attr(std::string_view name) const { return attrs_.at(op_->AttrIndex(name)); }
  // Whether it is a call that draws random numbers or has an ordered effect, if only in a subgraph.
  bool has_effect() const {
    return op_ != nullptr && (op_->draws() || op_->HasOrderedEffect(attrs_));
  }
  // The nodes that stand for the symbols in the attributes and in literal operands.
  const Nodes& size_inputs() const { return size_inputs_; }
  // One entry for each use, as an operand or as a size. Literals do not track theirs.
  const Nodes& users() const { return users_; }

  // A tuple has a type for each result, and is used only by `getitem` nodes.
  bool is_tuple() const { return op_ != nullptr && op_->returns_tuple(); }
  const Types& types() const { return types_; }
  // None for a tuple and for the output.
  const Type& type() const;

  // What a capture holds. The tracer keeps a Tensor here.
  const std::any& payload() const { return payload_; }

  const Origin& origin() const { return origin_; }
  const std::source_location& source() const { return origin_.source; }
  // The enclosing NameScopes, joined with '/'.
  std::string_view scope() const { return origin_.scope ? std::string_view(*origin_.scope) : ""; }

  // Neighbours in the graph's order, or null.
  Node* next() const { return next_; }
  Node* previous() const { return previous_; }
  bool erased() const { return erased_; }

  // Its statement in the text form, with "graph" for each subgraph: "y = sin(x) : f32[2]".
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Node);

 private:
  friend class Graph;

  Kind kind_ = Kind::kCall;
  bool erased_ = false;
  size_t id_ = 0;
  const std::string* stem_ = nullptr;
  int64_t suffix_ = 0;
  const Op* op_ = nullptr;
  Node* next_ = nullptr;
  Node* previous_ = nullptr;
  Nodes inputs_, size_inputs_, users_;
  Attrs attrs_;
  Types types_;
  std::any payload_;
  Origin origin_;
};

}  // namespace isotrace

#endif  // ISOTRACE_IR_NODE_H_
