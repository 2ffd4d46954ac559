#include "isotrace/ir/graph.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "isotrace/ir/base/limits.h"
#include "isotrace/ir/base/names.h"
#include "isotrace/ir/error.h"
#include "isotrace/ir/graph/bookkeeping.h"
#include "isotrace/ir/graph/shape_rules.h"

namespace isotrace {
namespace {

struct NumberHash {
  size_t operator()(const Scalar& number) const { return number.Hash(); }
};
struct SameNumber {
  bool operator()(const Scalar& a, const Scalar& b) const { return a.Is(b); }
};

std::optional<Symbol> SoleSymbol(const Type& type) {
  return type.is_number() ? type.number().integer().symbol() : std::nullopt;
}

// Visits the sizes that a node mentions itself, rather than through an operand's type.
void ForEachMention(const Nodes& inputs, const Attrs& attrs,
                    absl::FunctionRef<void(const SymInt&)> visit) {
  for (const Node* input : inputs) {
    if (input->is_literal()) input->type().ForEachSize(visit);
  }
  for (const Attr& attr : attrs) attr.ForEachSize(visit);
}

// What the guards show of a size, they may not show of an equal one that is written differently.
// So a call that gets such an operand has its shape rule run again, and each gap in the proof of
// its types becomes a guard that always passes.
void ProveWithOperand(ShapeEnv& sizes, const Node& call, size_t index, const Node& operand) {
  if (std::ranges::equal(call.input(index)->types(), operand.types(), &Type::Is)) return;
  // Whether a size stretches is a choice, which the rule has to make as it did before.
  for (int64_t dim = 0; dim < operand.type().rank() && !operand.is_tuple(); ++dim) {
    if (sizes.Known(call.input(index)->type().size(dim) == 1) == true)
      sizes.Assume(operand.type().size(dim) == 1);
  }
  const ShapeEnv::Scope scope(&sizes);
  OperandTypes operands;
  for (size_t i = 0; i < call.inputs().size(); ++i)
    operands.push_back((i == index ? operand : *call.input(i)).type());
  const Types types = operand.is_tuple() ? Types{operand.types().at(call.attr("index").integer())}
                                         : call.op().Infer(operands, call.attrs());
  for (size_t i = 0; i < types.size() && i < call.types().size(); ++i)
    ExpectEqual(call.types()[i].shape(), types[i].shape(), "the shapes of a call and of its op");
}

}  // namespace

struct Graph::State {
  struct Source {
    Node* binder = nullptr;
    int64_t dim = 0;
    Node* value = nullptr;  // The node that stands for the symbol, once one is needed.
  };

  std::deque<Node> nodes;  // Indexed by id.
  Node* first = nullptr;
  Node* last = nullptr;
  size_t steps = 0;
  int64_t draws = 0;
  int64_t ordered_effects = 0;
  std::vector<Node*> placeholders, captures;
  Node* output = nullptr;
  Node* insert_before = nullptr;

  NameTable names;
  ShapeEnv sizes;
  absl::flat_hash_map<Symbol, Source> sources;
  absl::flat_hash_map<Scalar, Node*, NumberHash, SameNumber> numbers;
  Node* none = nullptr;

  void CountEffects(const Node& node, int64_t change) {
    if (!node.is_call()) return;
    if (node.op().draws()) draws += change;
    if (node.op().HasOrderedEffect(node.attrs())) ordered_effects += change;
  }
  Node* LastInput() const {
    if (!captures.empty()) return captures.back();
    return placeholders.empty() ? nullptr : placeholders.back();
  }
  Node* After(Node* node) const { return node != nullptr ? node->next() : first; }
};

Graph::InsertBefore::InsertBefore(Graph& graph, Node* node)
    : graph_(graph), previous_(graph.state_->insert_before) {
  if (!graph.Contains(node) || node->is_input() || node->is_literal()) {
    Fail("nodes can only be inserted before a call or the output of the same graph");
  }
  graph.state_->insert_before = node;
}

Graph::InsertBefore::~InsertBefore() { graph_.state_->insert_before = previous_; }

Graph::Graph() : state_(std::make_unique<State>()) {}
Graph::Graph(Graph&&) noexcept = default;
Graph& Graph::operator=(Graph&&) noexcept = default;
Graph::~Graph() = default;

Node* Graph::first() const { return state_->first; }
size_t Graph::size() const { return state_->steps; }
size_t Graph::id_limit() const { return state_->nodes.size(); }
const std::vector<Node*>& Graph::placeholders() const { return state_->placeholders; }
const std::vector<Node*>& Graph::captures() const { return state_->captures; }
Node* Graph::output() const { return state_->output; }
bool Graph::draws() const { return state_->draws > 0; }
bool Graph::has_ordered_effect() const { return state_->ordered_effects > 0; }
bool Graph::has_effect() const { return draws() || has_ordered_effect(); }
ShapeEnv& Graph::sizes() { return state_->sizes; }
const ShapeEnv& Graph::sizes() const { return state_->sizes; }

Node* Graph::Find(std::string_view name) const {
  Node* node = first();
  while (node != nullptr && node->name() != name) node = node->next();
  return node;
}

bool Graph::Contains(const Node* node) const {
  return node != nullptr && node->id() < id_limit() && &state_->nodes[node->id()] == node &&
         !node->erased();
}

Node* Graph::Binder(const Symbol& symbol) const {
  const auto found = state_->sources.find(symbol);
  return found == state_->sources.end() ? nullptr : found->second.binder;
}

Node* Graph::NewNode(Node::Kind kind) {
  limits::kNodes.Check(state_->steps + 1);
  Node& node = state_->nodes.emplace_back();
  node.kind_ = kind;
  node.id_ = state_->nodes.size() - 1;
  return &node;
}

// A null `before` is the end.
void Graph::Link(Node* node, Node* before) {
  while (before != nullptr && before->erased()) before = before->next_;
  Node*& previous = before != nullptr ? before->previous_ : state_->last;
  node->next_ = before;
  node->previous_ = previous;
  (previous != nullptr ? previous->next_ : state_->first) = node;
  previous = node;
  ++state_->steps;
}

// The node keeps its links, so that an iterator that stands on it can go on.
void Graph::Unlink(Node* node) {
  (node->previous_ != nullptr ? node->previous_->next_ : state_->first) = node->next_;
  (node->next_ != nullptr ? node->next_->previous_ : state_->last) = node->previous_;
  --state_->steps;
}

Node* Graph::AddInput(Node::Kind kind, std::string_view name, Type type) {
  const bool capture = kind == Node::Kind::kCapture;
  std::vector<Node*>& peers = capture ? state_->captures : state_->placeholders;
  Node* node = NewNode(kind);
  std::tie(node->stem_, node->suffix_) = state_->names.Claim(name);
  node->types_.push_back(std::move(type));
  Link(node, state_->After(capture ? state_->LastInput() : peers.empty() ? nullptr : peers.back()));
  peers.push_back(node);
  int64_t dim = 0;
  node->type().ForEachSize([&](const SymInt& size) {
    if (const std::optional<Symbol> symbol = size.symbol()) {
      state_->sources.try_emplace(
          *symbol, State::Source{node, dim, node->type().is_number() ? node : nullptr});
    }
    ++dim;
  });
  return node;
}

Node* Graph::AddPlaceholder(std::string_view name, Type type) {
  return AddInput(Node::Kind::kPlaceholder, name, std::move(type));
}

Node* Graph::AddCapture(std::string_view name, Type type, std::any payload) {
  Node* node = AddInput(Node::Kind::kCapture, name, std::move(type));
  node->payload_ = std::move(payload);
  return node;
}

std::vector<std::any> Graph::LiftCaptures() {
  std::vector<std::any> payloads;
  for (Node* node : state_->captures) {
    node->kind_ = Node::Kind::kPlaceholder;
    state_->placeholders.push_back(node);
    payloads.emplace_back().swap(node->payload_);
  }
  state_->captures.clear();
  return payloads;
}

Node* Graph::Literal(const Type& type) {
  if (type.is_tensor()) Fail("a literal is a number or none, not ", type);
  Node*& node = type.is_none() ? state_->none : state_->numbers[type.number()];
  if (node == nullptr) {
    node = NewNode(Node::Kind::kLiteral);
    node->types_.push_back(type);
  }
  return node;
}

void Graph::CheckOperand(const Node* node) const {
  if (!Contains(node) || node == output()) Fail("an operand is not a value of this graph");
}

void Graph::CheckSymbols(const SymInt& size) const {
  for (const Symbol& symbol : size.symbols()) {
    if (Binder(symbol) == nullptr) Fail("nothing in the graph gives the size ", symbol.name());
  }
}

Node* Graph::SizeNode(const Symbol& symbol, Node* user) {
  State::Source& source = state_->sources.at(symbol);
  if (source.value == nullptr) {
    Node* node = source.value = NewNode(Node::Kind::kCall);
    std::tie(node->stem_, node->suffix_) = state_->names.Next(prim::sym_size.name());
    node->op_ = &prim::sym_size;
    node->inputs_ = {source.binder};
    node->attrs_ = {source.dim};
    node->types_ = {Type::Number(SymInt(symbol))};
    node->origin_ = user->origin_;
    source.binder->users_.push_back(node);
    Link(node, user);
  } else if (source.value->Calls(prim::sym_size) && user->next_ != nullptr &&
             user->next_ != output()) {
    // The user is in the middle of the graph, perhaps ahead of the node. The top is ahead of both.
    Unlink(source.value);
    Link(source.value, state_->After(state_->LastInput()));
  }
  return source.value;
}

void Graph::ConnectSizes(Node* node) {
  for (Node* used : node->size_inputs_) Disconnect(node, used);
  node->size_inputs_.clear();
  ForEachMention(node->inputs_, node->attrs_, [&](const SymInt& size) {
    for (const Symbol& symbol : size.symbols()) {
      Node* value = SizeNode(symbol, node);
      if (std::ranges::count(node->size_inputs_, value)) continue;
      node->size_inputs_.push_back(value);
      value->users_.push_back(node);
    }
  });
}

void Graph::Connect(Node* node) {
  for (Node* input : node->inputs_) {
    if (!input->is_literal()) input->users_.push_back(node);
  }
  ConnectSizes(node);
}

void Graph::Disconnect(Node* user, Node* used) {
  if (used->is_literal()) return;
  // A pass goes forwards or backwards, so the user is near one end of what may be a long list.
  Node **front = used->users_.begin(), **back = used->users_.end() - 1;
  while (*back != user && *front != user) ++front, --back;
  used->users_.erase(*back == user ? back : front);
}

Node* Graph::AddCall(const Op& op, Nodes inputs, Attrs attrs) {
  OperandTypes types;
  for (const Node* input : inputs) {
    CheckOperand(input);
    types.push_back(input->type());
  }
  const ShapeEnv::Scope scope(&sizes());
  Types results = op.Infer(types, attrs);
  return AddTypedCall(op, std::move(inputs), std::move(attrs), std::move(results));
}

Node* Graph::AddTypedCall(const Op& op, Nodes inputs, Attrs attrs, Types types,
                          std::string_view name) {
  for (const Node* input : inputs) CheckOperand(input);
  ForEachMention(inputs, attrs, [&](const SymInt& size) { CheckSymbols(size); });
  const std::optional<Symbol> symbol = types.size() == 1 ? SoleSymbol(types[0]) : std::nullopt;
  if (op.traits().binds_symbol && (!symbol || Binder(*symbol) != nullptr)) {
    Fail("the result of ", op.name(), " must be a new symbol");
  }

  Node* node = NewNode(Node::Kind::kCall);
  std::tie(node->stem_, node->suffix_) =
      name.empty() ? state_->names.Next(op.name()) : state_->names.Claim(name);
  node->op_ = &op;
  node->inputs_ = std::move(inputs);
  node->attrs_ = std::move(attrs);
  node->types_ = std::move(types);
  if (state_->insert_before != nullptr) node->origin_ = state_->insert_before->origin_;
  Link(node, state_->insert_before != nullptr ? state_->insert_before : output());
  Connect(node);

  state_->CountEffects(*node, 1);
  if (symbol && op.traits().binds_symbol) {
    state_->sources.emplace(*symbol, State::Source{node, 0, node});
  } else if (symbol && op == prim::sym_size && node->input(0) == Binder(*symbol)) {
    Node*& value = state_->sources.at(*symbol).value;
    if (value == nullptr) value = node;
  }
  return node;
}

Node* Graph::AddGetitem(Node* tuple, size_t index, std::string_view name) {
  CheckOperand(tuple);
  if (!tuple->is_tuple() || index >= tuple->types().size()) {
    Fail(tuple->name(), " is no tuple with a result ", index);
  }
  Node* node = AddTypedCall(prim::getitem, {tuple}, {index}, {tuple->types()[index]}, name);
  node->origin_ = tuple->origin_;
  return node;
}

Nodes Graph::AddResults(Node* call) {
  if (!call->is_tuple()) return {call};
  Nodes results;
  for (size_t i = 0; i < call->types().size(); ++i) results.push_back(AddGetitem(call, i));
  return results;
}

void Graph::SetOutputs(Nodes results) {
  for (const Node* result : results) {
    CheckOperand(result);
    if (result->is_tuple()) Fail("the tuple ", result->name(), " cannot be a result; use getitem");
  }
  ForEachMention(results, {}, [&](const SymInt& size) { CheckSymbols(size); });
  Node*& node = state_->output;
  if (node == nullptr) {
    node = NewNode(Node::Kind::kOutput);
    std::tie(node->stem_, node->suffix_) = state_->names.Next("output");
    Link(node, nullptr);
  }
  for (Node* used : std::exchange(node->inputs_, std::move(results))) Disconnect(node, used);
  Connect(node);
}

void Graph::CheckReplacement(const Node& node, const Node* replacement) const {
  CheckOperand(replacement);
  if (replacement->is_literal()) {
    replacement->type().ForEachSize([&](const SymInt& size) { CheckSymbols(size); });
  }
  const auto equal = [&](const Type& a, const Type& b) { return EqualTypes(a, b, sizes()); };
  if (node.is_tuple() != replacement->is_tuple() ||
      !std::ranges::equal(node.types(), replacement->types(), equal)) {
    Fail(replacement->name(), ": ", replacement->type(), " cannot replace ", node.name(), ": ",
         node.type());
  }
}

void Graph::SetInput(Node* user, size_t index, Node* input) {
  if (!Contains(user) || index >= user->inputs_.size())
    Fail("there is no operand ", index, " to set");
  CheckReplacement(*user->input(index), input);
  if (user->is_call() && !user->op().traits().binds_symbol)
    ProveWithOperand(sizes(), *user, index, *input);
  Node* old = std::exchange(user->inputs_[index], input);
  Disconnect(user, old);
  if (!input->is_literal()) input->users_.push_back(user);
  if (old->is_literal() || input->is_literal()) ConnectSizes(user);
}

void Graph::ReplaceAllUses(Node* node, Node* replacement) {
  CheckOperand(node);
  CheckReplacement(*node, replacement);
  const Nodes users = node->users_;
  for (Node* user : std::views::reverse(users)) {
    // An input goes on giving its sizes: they are read ahead of the replacement, which may use
    // them.
    const std::optional<Symbol> size = SoleSymbol(user->type());
    if (user->Calls(prim::sym_size) && size && Binder(*size) == node) continue;
    for (size_t i = 0; i < user->inputs_.size() && user != replacement; ++i) {
      if (user->input(i) == node) SetInput(user, i, replacement);
    }
  }
}

void Graph::SetAttr(Node* call, size_t index, Attr attr) {
  if (!Contains(call) || index >= call->attrs_.size())
    Fail("there is no attribute ", index, " to set");
  attr.ForEachSize([&](const SymInt& size) { CheckSymbols(size); });
  state_->CountEffects(*call, -1);
  call->attrs_[index] = std::move(attr);
  state_->CountEffects(*call, 1);
  ConnectSizes(call);
}

void Graph::SetOrigin(Node* node, Origin origin) { node->origin_ = std::move(origin); }

void Graph::SetPayload(Node* capture, std::any payload) { capture->payload_ = std::move(payload); }

void Graph::Erase(Node* node) {
  CheckOperand(node);
  if (!node->users_.empty()) {
    Fail("cannot erase ", node->name(), ": ", node->users_[0]->name(), " still uses it");
  }
  if (!node->is_call() && node->kind() != Node::Kind::kCapture) {
    Fail("cannot erase ", node->name(), ": only calls and captures can go");
  }
  node->type().ForEachSize([&](const SymInt& size) {
    if (const std::optional<Symbol> symbol = size.symbol(); symbol && Binder(*symbol) == node) {
      Fail("cannot erase ", node->name(), ": it gives the size ", symbol->name());
    }
  });
  if (const std::optional<Symbol> symbol = SoleSymbol(node->type())) {
    const auto source = state_->sources.find(*symbol);
    if (source != state_->sources.end() && source->second.value == node)
      source->second.value = nullptr;
  }
  for (Node* used : node->inputs_) Disconnect(node, used);
  for (Node* used : node->size_inputs_) Disconnect(node, used);
  state_->CountEffects(*node, -1);
  if (!node->is_call()) std::erase(state_->captures, node);
  node->payload_.reset();
  node->erased_ = true;
  Unlink(node);
}

bool EqualTypes(const Type& a, const Type& b, const ShapeEnv& sizes) {
  if (a.Is(b)) return true;
  const auto equal = [&](const SymInt& x, const SymInt& y) { return sizes.Known(x == y) == true; };
  if (a.dtype() != b.dtype()) return false;
  if (a.is_number() && b.is_number()) {
    return a.dtype() == DType::kInt64 && equal(a.number().integer(), b.number().integer());
  }
  return a.is_tensor() && b.is_tensor() && std::ranges::equal(a.shape(), b.shape(), equal);
}

Graph Graph::Clone() const {
  return Clone([](const Symbol& symbol) { return SymInt(symbol); });
}

Graph Graph::Clone(SymbolLookup rename) const {
  Graph copy;
  for (const auto& [symbol, source] : state_->sources) {
    for (const Symbol& renamed : rename(symbol).symbols()) copy.sizes().Adopt(renamed);
  }
  for (const SymBool& guard : guards()) copy.sizes().Assume(guard.Substitute(rename));

  std::vector<Node*> copies(id_limit());
  for (const Node& node : *this) {
    Nodes inputs;
    for (const Node* input : node.inputs()) {
      inputs.push_back(input->is_literal() ? copy.Literal(input->type().Substitute(rename))
                                           : copies[input->id()]);
    }
    Types types;
    for (const Type& type : node.types()) types.push_back(type.Substitute(rename));
    Node*& added = copies[node.id()];
    if (node.is_input()) {
      added = copy.AddInput(node.kind(), node.name(), std::move(types[0]));
    } else if (node.is_call()) {
      added = copy.AddTypedCall(node.op(), std::move(inputs), Substitute(node.attrs(), rename),
                                std::move(types), node.name());
    } else {
      copy.SetOutputs(std::move(inputs));
      added = copy.output();
    }
    added->payload_ = node.payload_;
    added->origin_ = node.origin_;
  }
  return copy;
}

}  // namespace isotrace
