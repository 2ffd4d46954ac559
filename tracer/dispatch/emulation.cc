#include "isotrace/tracer/dispatch/emulation.h"

#include <algorithm>

#include "isotrace/ir/graph/shape_rules.h"
#include "isotrace/tracer/define_op.h"

namespace isotrace::internal {
namespace {

Tensors (*emulator)(const OpCall&) = nullptr;

}  // namespace

bool IsEmulated(const OpCall& call) {
  return isotrace::IsEmulated({call.op, call.input_types(), call.attrs});
}

bool IsEmulatedComplex(const OpCall& call) {
  const auto names_complex = [](const Attr& attr) {
    const auto* dtype = std::get_if<DType>(&attr.value());
    return dtype != nullptr && IsComplex(*dtype);
  };
  return (std::ranges::any_of(call.inputs, IsComplex, &Tensor::dtype) ||
          std::ranges::any_of(call.attrs, names_complex)) &&
         IsEmulated(call);
}

Tensors Open(const OpCall& call) {
  if (call.op.is_composite()) return Decompose(call);
  if (emulator == nullptr) {
    FailWith(absl::StatusCode::kUnimplemented, "cannot compute ", call.ToString(),
             ": its dtype needs the op functions. Depend on //tracer");
  }
  return emulator(call);
}

void SetEmulator(Tensors (*emulate)(const OpCall&)) { emulator = emulate; }

}  // namespace isotrace::internal
