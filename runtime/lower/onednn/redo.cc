#include "isotrace/runtime/lower/onednn/redo.h"

#include "isotrace/kernels/simd/loop/program.h"

namespace isotrace::runtime {

void RedoUnlessFinite(Lowering& lowering, const Node& call, const Array& input, const Array& out) {
  PlanBuilder& plan = lowering.plan();
  kernels::LoopProgram squares(kernels::Layout::Dense({input.layout.numel()}));
  const kernels::LoopProgram::Value x = squares.Load(DType::kFloat32, {1});
  squares.StoreTotal("sum", squares.Apply("mul", {x, x}), {0});
  const Array sum = plan.AddTemporary(DType::kFloat32, {});
  plan.Emit(kernels::PrepareLoop(squares, lowering.threads()), {input}, {sum});
  plan.set_unless_finite(sum);
  plan.Copy(LowerByReference(lowering, call)[0], out);
  plan.set_unless_finite(std::nullopt);
}

}  // namespace isotrace::runtime
