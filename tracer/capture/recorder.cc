#include "isotrace/tracer/capture/recorder.h"

#include <algorithm>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "isotrace/tracer/backend.h"
#include "isotrace/tracer/capture/retrace.h"
#include "isotrace/tracer/dispatch/emulation.h"
#include "isotrace/tracer/generator.h"

namespace isotrace::internal {
namespace {

// What the innermost trace's random ops draw from, unless its function has chosen another.
constinit thread_local const Generator* trace_generator = nullptr;

// The library's own ordered effects are the collectives. Other ranks need not be tracing, so even a
// real-mode trace goes on from one with shapes alone.
bool Communicates(const Op& op, const Attrs& attrs) {
  if (op.traits().ordered_effect && op.name().starts_with("iso::")) return true;
  for (const Attr& attr : attrs) {
    if (!attr.is_graph() || !attr.graph()->has_ordered_effect()) continue;
    for (const Node& node : *attr.graph()) {
      if (node.is_call() && Communicates(node.op(), node.attrs())) return true;
    }
  }
  return false;
}

}  // namespace

Recorder::Recorder(RecorderOptions options)
    : options_(std::move(options)),
      passes_down_(options_.computes || (!options_.isolated && AnyLevelActive())) {
  if (options_.decompositions != nullptr && options_.decompositions->empty())
    options_.decompositions = nullptr;
  // With no level to be seen by, the two kinds of trace are the same.
  options_.isolated = options_.isolated || !AnyLevelActive();
  sizes().set_policy(options_.policy);
  sizes().set_enclosing(enclosing_);
}

Tensor Recorder::HandleFor(Node& node, Tensor inner, const Op* op) {
  // A number needs no identity: its type says what it is.
  if (!node.type().is_tensor()) return FakeOf(node.type());
  nodes_.push_back(&node);
  return level_.Wrap(node.type(), std::move(inner), nodes_.size() - 1, op);
}

Tensor Recorder::AddPlaceholder(std::string_view name, Type type, const Tensor& value) {
  return HandleFor(*graph_.AddPlaceholder(name, std::move(type)), passes_down_ ? value : Tensor(),
                   nullptr);
}

Tensor Recorder::AddCapture(std::string_view name, Type type, const Tensor& value) {
  return HandleFor(*graph_.AddCapture(name, std::move(type), value),
                   passes_down_ ? value : Tensor(), nullptr);
}

// Whether `symbol` is new to the graph. It must then be a size of an enclosing trace.
bool Recorder::Import(const Symbol& symbol) {
  if (graph_.Binder(symbol) != nullptr) return false;
  if (enclosing_ == nullptr || !enclosing_->Sees(symbol)) {
    Fail("the size ", symbol.name(),
         " is not that of an argument, and belongs to no running trace");
  }
  if (!std::ranges::count(imported_, symbol)) imported_.push_back(symbol);
  return true;
}

// Such a size becomes a capture, so that each call reads its value anew.
void Recorder::CaptureSymbols(const SymInt& size) {
  if (size.is_constant()) return;
  for (const Symbol& symbol : size.symbols()) {
    if (!Import(symbol)) continue;
    const Tensor value = Tensor::Number(SymInt(symbol));
    graph_.AddCapture("size", value.type(), value);
  }
}

Node* Recorder::NodeFor(const Tensor& tensor) {
  if (level_.Owns(tensor)) return nodes_[Level::Slot(tensor)];
  const Type& type = tensor.type();
  if (!type.is_tensor()) {
    CaptureSymbols(type.number().integer());
    return graph_.Literal(type);
  }
  // The node keeps the tensor alive, so the address cannot come to mean another.
  if (const auto found = captured_.find(&type); found != captured_.end()) return found->second;
  // The capture gives each symbol that is a whole size of it.
  for (const SymInt& size : type.shape()) {
    if (const std::optional<Symbol> symbol = size.symbol()) {
      Import(*symbol);
    } else {
      CaptureSymbols(size);
    }
  }
  return captured_[&type] = graph_.AddCapture("capture", type, tensor);
}

Tensors Recorder::Handle(const OpCall& call) {
  const Decompositions* table = options_.decompositions;
  if (table == nullptr) return RecordCall(call);
  if (options_.emulates && IsEmulated(call)) {
    const ModeScope resume(*this);
    return internal::Open(call);
  }
  const OpFunction* decomposition = table->Find(call.op);
  if (decomposition != nullptr && !std::ranges::count(options_.opening, &call.op))
    return Open(call, *decomposition);
  if (!HasSubgraph(call)) return RecordCall(call);
  RecorderOptions inner{.keep = Isolation::Keep::kNothing,
                        .decompositions = table,
                        .opening = options_.opening,
                        .keeps = options_.keeps,
                        .emulates = options_.emulates};
  // Control flow inside control flow is another call, not the one that is being opened.
  std::erase_if(inner.opening, [](const Op* op) { return op->traits().structural; });
  return RecordCall(RetraceSubgraphs(call, inner));
}

Tensors Recorder::Open(const OpCall& call, const OpFunction& decomposition) {
  const ShapeEnv::Scope own_sizes(&sizes());
  const Types types = call.Infer();
  if (options_.keeps) {
    Node* node = graph_.AddTypedCall(call.op, OperandsOf(call), call.attrs, types);
    if (options_.keeps(*node)) {
      Tensors results;
      WrapResults(*node, results);
      return results;
    }
    graph_.Erase(node);
  }
  options_.opening.push_back(&call.op);
  const absl::Cleanup done = [&] { options_.opening.pop_back(); };
  const ModeScope resume(*this);
  Tensors results = decomposition(call);
  const auto fits = [](const Tensor& result, const Type& type) {
    return result.dtype() == type.dtype() &&
           std::ranges::equal(result.shape(), type.shape(),
                              [](const SymInt& a, const SymInt& b) { return Expect(a == b); });
  };
  if (!std::ranges::equal(results, types, fits)) {
    Fail("the decomposition of ", call.ToString(), " gives results of other types than the op");
  }
  return results;
}

Tensors Recorder::RecordCall(const OpCall& call) {
  if (call.op.draws() && &Generator::Current() != trace_generator) {
    Fail(call.name(),
         " cannot be traced under a GeneratorScope of the function's own. Put the scope around "
         "each call of the program");
  }
  Nodes inputs = OperandsOf(call);
  Types types = [&] {
    const ShapeEnv::Scope own_sizes(&sizes());
    return call.Infer();
  }();
  // The call goes down first, so that one that fails there leaves no node.
  Tensors results = passes_down_ ? PassDown(call) : Tensors();
  Node* node = graph_.AddTypedCall(call.op, std::move(inputs), call.attrs, std::move(types));
  if (call.op.traits().binds_symbol && !results.empty() && results[0].defined()) {
    // Not an example: a branch on a size that came from data must stay an error.
    for (const Symbol& symbol : node->type().number().integer().symbols()) {
      SetValue(symbol, results[0].type().number().integer());
    }
  }
  WrapResults(*node, results);
  return results;
}

Nodes Recorder::OperandsOf(const OpCall& call) {
  Nodes inputs;
  for (const Tensor& input : call.inputs) inputs.push_back(NodeFor(input));
  for (const Attr& attr : call.attrs)
    attr.ForEachSize([&](const SymInt& size) { CaptureSymbols(size); });
  return inputs;
}

// `values` are those that the modes below gave, if any, and become the handles.
void Recorder::WrapResults(Node& call, Tensors& values) {
  graph_.SetOrigin(&call, CurrentOrigin());
  for (size_t i = 0; i < call.types().size(); ++i) {
    if (i == values.size()) values.emplace_back();
    Node& result = call.is_tuple() ? *graph_.AddGetitem(&call, i) : call;
    values[i] = HandleFor(result, std::move(values[i]), &call.op());
  }
}

SymInt Recorder::ValueOf(const Symbol& symbol) const {
  const auto found = values_.find(symbol);
  return found == values_.end() ? symbol : found->second;
}

// Gives nothing if the call has to go on with shapes alone.
Tensors Recorder::PassDown(const OpCall& call) {
  const auto value_of = [&](const Symbol& symbol) { return ValueOf(symbol); };
  OpCall lower{call.op, {}, Substitute(call.attrs, value_of), call.source};
  for (const Tensor& input : call.inputs) {
    const Type& type = input.type();
    lower.inputs.push_back(type.is_number() && !type.is_static() ? FakeOf(type.Substitute(value_of))
                                                                 : level_.Unwrap(input));
    if (input.defined() && !lower.inputs.back().defined()) return {};
  }
  if (options_.isolated)
    return IsConcrete(lower) && !Communicates(call.op, call.attrs) ? Dispatch(lower) : Tensors();
  const ShapeEnv::Scope enclosing_sizes(enclosing_);
  return Dispatch(lower);
}

Graph Recorder::Record(absl::FunctionRef<std::vector<Tensor>()> function) {
  std::vector<Tensor> results;
  {
    // Random ops draw from a copy, which leaves the caller's generator where it was.
    Generator generator(Generator::Current().seed(), Generator::Current().counter());
    const GeneratorScope own_generator(generator);
    const absl::Cleanup restore = [outer = std::exchange(trace_generator, &generator)] {
      trace_generator = outer;
    };
    const ShapeEnv::Scope own_sizes(&sizes());
    const OriginScope fresh_origin({});
    std::optional<Isolation> isolation;
    std::optional<ModeScope> on_top;
    if (options_.isolated) {
      isolation.emplace(options_.keep, this);
    } else {
      on_top.emplace(*this);
    }
    results = function();
  }
  return Finish(results);
}

Graph Recorder::Finish(const std::vector<Tensor>& results) {
  Nodes outputs;
  for (const Tensor& result : results) outputs.push_back(NodeFor(Revive(result)));
  graph_.SetOutputs(std::move(outputs));
  for (const SymBool& guard : graph_.guards()) {
    CaptureSymbols(guard.expression());
    if (!options_.isolated)
      Check(guard.Substitute([&](const Symbol& symbol) { return ValueOf(symbol); }));
  }
  sizes().Close();
  sizes().set_policy(ShapeEnv::Policy::kCheckExamples);
  if (imported_.empty()) return std::move(graph_);

  // The enclosing trace's symbols could clash by name with this one's, so they get new ones.
  absl::flat_hash_map<Symbol, SymInt> renamed;
  for (const Symbol& symbol : imported_)
    renamed.emplace(symbol, sizes().NewSymbol("s", symbol.range()));
  return graph_.Clone([&](const Symbol& symbol) {
    const auto found = renamed.find(symbol);
    return found == renamed.end() ? SymInt(symbol) : found->second;
  });
}

}  // namespace isotrace::internal
