// Pointwise calls on i64.
#include "isotrace/ir/primitives.h"
#include "isotrace/kernels/simd/loop/integers.h"
#include "isotrace/runtime/lower/lowering.h"
#include "isotrace/runtime/passes/patterns.h"

namespace isotrace::runtime {

std::optional<Array> LowerIntegers(Lowering& lowering, const Node& call) {
  const bool tests = call.Calls(prim::to) && call.type().dtype() == DType::kBool;
  const std::optional<kernels::Opcode> opcode =
      tests ? kernels::Opcode::kNe : PrimitiveOpcode(call.op());
  if (!opcode || kernels::Arity(*opcode) != 2) return std::nullopt;
  for (const Node* input : call.inputs()) {
    if (input->type().dtype() != DType::kInt64) return std::nullopt;
  }
  PlanBuilder& plan = lowering.plan();
  const Extents sizes = lowering.SizesOf(call);
  const Array a = lowering.ArrayOf(*call.input(0));
  const Array b = tests ? plan.AddScalar(DType::kInt64, 0) : lowering.ArrayOf(*call.input(1));
  kernels::KernelPtr kernel =
      kernels::PrepareIntegerOp(*opcode, a.layout.BroadcastTo(sizes), b.layout.BroadcastTo(sizes));
  if (kernel == nullptr) return std::nullopt;
  Array out = plan.AddTemporary(call.type().dtype(), kernels::Layout::Dense(sizes));
  plan.Emit(std::move(kernel), {a, b}, {out}, static_cast<double>(out.layout.numel()));
  return out;
}

}  // namespace isotrace::runtime
