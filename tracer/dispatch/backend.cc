#include "isotrace/tracer/backend.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "isotrace/ir/error.h"
#include "isotrace/ir/primitives.h"
#include "isotrace/ir/shape_env.h"
#include "isotrace/tracer/define_op.h"
#include "isotrace/tracer/dispatch/emulation.h"
#include "isotrace/tracer/dispatch/run_control_flow.h"
#include "isotrace/tracer/generator.h"
#include "isotrace/tracer/level.h"

namespace isotrace {
namespace {

constinit const Backend* linked_backend = nullptr;
constinit int linked_priority = std::numeric_limits<int>::min();
constinit thread_local const Backend* scoped_backend = nullptr;

const Backend* CurrentBackend() {
  return scoped_backend != nullptr ? scoped_backend : linked_backend;
}

Tensor ReadSize(const Tensor& input, const Type& type) {
  const SymInt value = input.ElementAt(0).integer();
  const Range range = type.number().integer().range();
  if (!range.Contains(value.value()))
    Fail("item: ", value, " is outside the declared range ", range.ToString());
  return Tensor::Number(value);
}

Tensors RunStructural(const OpCall& call) {
  // Shape rules have no symbolic size to ask about here, and `item` must not name one in a trace.
  const ShapeEnv::Scope no_sizes(nullptr);
  const Types types = call.Infer();
  if (call.op == prim::item) return {ReadSize(call.inputs[0], types[0])};
  if (call.op == prim::sym_size) return {FakeOf(types[0])};
  if (call.op == prim::next_key)
    return {Tensor::FromVector<int64_t>({Generator::Current().NextKey()}, {})};
  return internal::RunControlFlow(call, types);
}

Tensors Compute(const OpCall& call) {
  if (call.op.traits().structural) return RunStructural(call);
  Types types = call.Infer();
  if (call.op.kind() == Op::Kind::kCustom) return AsCustom(call.op).Run(call, types);
  if ((call.op == prim::reshape || call.op == prim::detach) &&
      call.inputs[0].dtype() == types[0].dtype()) {
    return {call.inputs[0].WithType(std::move(types[0]))};
  }
  if (call.op == prim::bitcast &&
      std::bit_cast<uintptr_t>(call.inputs[0].data()) % ByteSize(RealDType(types[0].dtype())) ==
          0) {
    return {call.inputs[0].WithType(std::move(types[0]))};
  }
  if (internal::IsEmulated(call)) return internal::Open(call);
  const Backend* backend = CurrentBackend();
  if (backend == nullptr) {
    FailWith(absl::StatusCode::kUnimplemented, "cannot compute ", call.name(),
             ": no back end is linked. Depend on //runtime, or on //tracer:reference_backend");
  }
  return backend->Run(call, types);
}

}  // namespace

BackendRegistration::BackendRegistration(const Backend& backend, int priority) {
  if (priority <= linked_priority) return;
  linked_backend = &backend;
  linked_priority = priority;
}

BackendScope::BackendScope(const Backend& backend)
    : previous_(std::exchange(scoped_backend, &backend)) {}
BackendScope::~BackendScope() { scoped_backend = previous_; }

Tensor FakeOf(const Type& type) {
  if (type.is_none()) return {};
  return type.is_number() ? Tensor::Number(type.number())
                          : Tensor::Fake(type.dtype(), type.shape());
}

bool IsConcrete(const OpCall& call) {
  return std::ranges::all_of(call.inputs,
                             [](const Tensor& x) { return !x.defined() || x.has_data(); }) &&
         std::ranges::all_of(call.attrs, &Attr::is_static);
}

bool internal::BackendKeeps(const Op& composite) {
  const Backend* backend = CurrentBackend();
  return backend != nullptr && backend->Keeps(composite);
}

Tensors internal::Execute(const OpCall& call) {
  const bool concrete = IsConcrete(call);
  if (concrete && std::ranges::none_of(call.inputs, &Tensor::handle)) return Compute(call);

  Tensors results;
  if (concrete) {
    Tensors plain;
    for (const Tensor& input : call.inputs) plain.push_back(input.Peek());
    results = Compute(call.With(std::move(plain)));
  } else {
    for (const Type& type : call.Infer()) results.push_back(FakeOf(type));
  }
  for (Tensor& result : results) {
    if (!result.type().is_tensor()) continue;
    for (const Tensor& input : call.inputs) result = MarkUnseen(std::move(result), input, call.op);
  }
  return results;
}

}  // namespace isotrace
