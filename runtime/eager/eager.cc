#include "isotrace/runtime/eager/eager.h"

#include <algorithm>
#include <bit>
#include <memory>

#include "absl/base/no_destructor.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/runtime/execute/compiled_graph.h"
#include "isotrace/runtime/passes/passes.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/reference_backend.h"

namespace isotrace::runtime {
namespace {

// Up to this many elements, a reference kernel is done before a plan would have been found.
constexpr int64_t kTinyElements = 16;
constexpr size_t kCachedCalls = 1024;

bool IsTiny(const Type& type) {
  int64_t elements = 1;
  for (const SymInt& size : type.shape()) {
    if (size.value() > kTinyElements || (elements *= size.value()) > kTinyElements) return false;
  }
  return true;
}

void AppendToKey(const Attr& attr, CacheKey& key) {
  key.push_back(static_cast<int64_t>(attr.value().index()));
  if (const auto* number = std::get_if<Scalar>(&attr.value())) {
    runtime::AppendToKey(*number, key);
  } else if (const auto* shape = std::get_if<Shape>(&attr.value())) {
    runtime::AppendToKey(*shape, key);
  } else if (const auto* dtype = std::get_if<DType>(&attr.value())) {
    key.push_back(static_cast<int64_t>(*dtype));
  } else if (const auto* text = std::get_if<std::string>(&attr.value())) {
    key.push_back(std::ssize(*text));
    key.insert(key.end(), text->begin(), text->end());
  }
}

// A plan has its numbers built in, so one that changes from call to call, such as a learning rate,
// would need a new plan each time. Arithmetic in f32 takes it as a tensor instead.
Tensors OperandsOf(const OpCall& call, const Types& types) {
  Tensors operands = call.inputs;
  const bool arithmetic =
      call.op == prim::add || call.op == prim::sub || call.op == prim::mul || call.op == prim::div;
  if (!arithmetic || types[0].dtype() != DType::kFloat32) return operands;
  for (Tensor& operand : operands) {
    if (!operand.type().is_number()) continue;
    const auto value = static_cast<float>(operand.type().number().ToDouble());
    operand = Tensor::Uninitialized({DType::kFloat32, {}});
    *static_cast<float*>(operand.mutable_data()) = value;
  }
  return operands;
}

std::shared_ptr<const Graph> GraphOf(const OpCall& call, const Tensors& operands,
                                     const Types& types, const Providers& providers) {
  Graph graph;
  Nodes inputs;
  for (const Tensor& operand : operands) {
    Node* placeholder = graph.AddPlaceholder("operand", operand.type());
    inputs.push_back(operand.type().is_tensor() ? placeholder : graph.Literal(operand.type()));
  }
  graph.SetOutputs(
      graph.AddResults(graph.AddTypedCall(call.op, std::move(inputs), call.attrs, types)));
  OpenComposites(graph, [&](const Node& composite) { return providers.Keep(composite); });
  Simplify(graph);
  return std::make_shared<const Graph>(std::move(graph));
}

const Backend& LinkedBackend() {
  static const absl::NoDestructor<EagerBackend> backend;
  return *backend;
}

ISOTRACE_EARLY const BackendRegistration kRegistration(LinkedBackend(), /*priority=*/1);

}  // namespace

bool EagerBackend::Keeps(const Op& composite) const {
  return AsComposite(composite).compiles_eagerly();
}

Tensors EagerBackend::Run(const OpCall& call, const Types& types) const {
  if (!call.op.is_composite() && std::ranges::all_of(types, IsTiny) &&
      std::ranges::all_of(call.inputs, IsTiny, &Tensor::type)) {
    return ReferenceBackend().Run(call, types);
  }
  // A subgraph has no place in a key.
  if (call.op.is_composite() && std::ranges::any_of(call.attrs, &Attr::is_graph))
    return Decompose(call);
  // Each thread has its own, so threads never wait for each other.
  thread_local Context context;
  thread_local BoundedCache<CompiledGraph> calls(kCachedCalls);
  const Tensors operands = OperandsOf(call, types);
  CacheKey key = {std::bit_cast<intptr_t>(&call.op), std::ssize(operands)};
  for (const Tensor& operand : operands) runtime::AppendToKey(operand.type(), key);
  for (const Attr& attr : call.attrs) AppendToKey(attr, key);
  const std::shared_ptr<const CompiledGraph> graph = calls.Get(key, [&] {
    return std::make_shared<const CompiledGraph>(GraphOf(call, operands, types, context.providers),
                                                 context);
  });
  Tensors results(types.size());
  graph->Run({.inputs = operands, .outputs = absl::MakeSpan(results), .threads = threads_});
  return results;
}

}  // namespace isotrace::runtime
