// A typed, functional graph, and the edits that keep its use lists right.
#ifndef ISOTRACE_IR_GRAPH_H_
#define ISOTRACE_IR_GRAPH_H_

#include <any>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "isotrace/ir/node.h"
#include "isotrace/ir/printable.h"
#include "isotrace/ir/shape_env.h"

namespace isotrace {

// The steps are in the order: placeholders, captures, calls, output. Symbolic sizes stay inline in
// types and attributes. An input's type binds a symbol, or an `item` does; a call whose attributes
// mention one uses a node that stands for it, and the graph adds that `sym_size` node by itself.
//
// A bad edit throws and changes nothing. Nodes stay valid, even when erased, while the graph lives.
class Graph {
 public:
  // Visits the steps in order. The loop's body may insert nodes and erase any.
  template <typename N>
  class Iterator {
   public:
    explicit Iterator(N* node) : node_(node) {}
    N& operator*() const { return *node_; }
    Iterator& operator++() {
      do {
        node_ = node_->next();
      } while (node_ != nullptr && node_->erased());
      return *this;
    }
    friend bool operator==(const Iterator&, const Iterator&) = default;

   private:
    N* node_;
  };

  // While it lives, new calls go before `node` and take its origin. Otherwise they go last.
  class InsertBefore {
   public:
    InsertBefore(Graph& graph, Node* node);
    InsertBefore(const InsertBefore&) = delete;
    InsertBefore& operator=(const InsertBefore&) = delete;
    ~InsertBefore();

   private:
    Graph& graph_;
    Node* previous_;
  };

  Graph();
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  // A copy with the same names. The second form replaces each symbol with another, or with itself.
  Graph Clone() const;
  Graph Clone(SymbolLookup rename) const;

  Iterator<Node> begin() { return Iterator<Node>(first()); }
  Iterator<Node> end() { return Iterator<Node>(nullptr); }
  Iterator<const Node> begin() const { return Iterator<const Node>(first()); }
  Iterator<const Node> end() const { return Iterator<const Node>(nullptr); }

  // The number of steps.
  size_t size() const;
  size_t id_limit() const;
  const std::vector<Node*>& placeholders() const;
  const std::vector<Node*>& captures() const;
  // Its inputs are the results. Null until SetOutputs.
  Node* output() const;
  // Null if there is none. Takes linear time.
  Node* Find(std::string_view name) const;
  bool Contains(const Node* node) const;
  // Whether some call draws random numbers, has an ordered effect, or does either.
  bool draws() const;
  bool has_ordered_effect() const;
  bool has_effect() const;

  // The guards, and what follows from them.
  ShapeEnv& sizes();
  const ShapeEnv& sizes() const;
  const std::vector<SymBool>& guards() const { return sizes().guards(); }
  // The node whose type binds `symbol`, or null.
  Node* Binder(const Symbol& symbol) const;

  // A name that is taken or is no identifier is adjusted.
  Node* AddPlaceholder(std::string_view name, Type type);
  Node* AddCapture(std::string_view name, Type type, std::any payload);
  // Turns the captures into further placeholders, and returns what they held.
  std::vector<std::any> LiftCaptures();
  // An operand that is a number or none.
  Node* Literal(const Type& type);
  Node* Literal(Scalar value) { return Literal(Type::Number(std::move(value))); }

  // Types come from the op's shape rule, and what that requires of sizes joins the guards.
  Node* AddCall(const Op& op, Nodes inputs, Attrs attrs = {});
  // For a caller that has the types. An empty name is the op's.
  Node* AddTypedCall(const Op& op, Nodes inputs, Attrs attrs, Types types,
                     std::string_view name = {});
  Node* AddGetitem(Node* tuple, size_t index, std::string_view name = {});
  // The values of a call: itself, or a new `getitem` for each result of a tuple.
  Nodes AddResults(Node* call);
  void SetOutputs(Nodes results);

  // The new operand, like the replacement below, must have an equal type under the guards.
  void SetInput(Node* user, size_t index, Node* input);
  // Leaves alone a use by `replacement` itself, so that a node can be wrapped.
  void ReplaceAllUses(Node* node, Node* replacement);
  void SetAttr(Node* call, size_t index, Attr attr);
  void SetOrigin(Node* node, Origin origin);
  void SetPayload(Node* capture, std::any payload);
  // Removes a call or a capture that has no users and binds no symbol.
  void Erase(Node* node);

  // The FX-style table, and the text form that ParseGraph reads.
  std::string ToTable() const;
  std::string ToString() const;
  ISOTRACE_PRINTABLE(Graph);

 private:
  struct State;

  Node* first() const;
  Node* NewNode(Node::Kind kind);
  Node* AddInput(Node::Kind kind, std::string_view name, Type type);
  void Link(Node* node, Node* before);
  void Unlink(Node* node);
  void CheckOperand(const Node* node) const;
  void CheckSymbols(const SymInt& size) const;
  void CheckReplacement(const Node& node, const Node* replacement) const;
  Node* SizeNode(const Symbol& symbol, Node* user);
  void Connect(Node* node);
  void ConnectSizes(Node* node);
  static void Disconnect(Node* user, Node* used);

  std::unique_ptr<State> state_;
};

// Whether the two are equal wherever the guards of `sizes` hold.
bool EqualTypes(const Type& a, const Type& b, const ShapeEnv& sizes);

}  // namespace isotrace

#endif  // ISOTRACE_IR_GRAPH_H_
