// Matrix products.
#include "isotrace/kernels/onednn/matmul.h"

#include <utility>

#include "isotrace/kernels/simd/gemm/weight_format.h"
#include "isotrace/runtime/lower/products.h"
#include "isotrace/runtime/lower/rules.h"

namespace isotrace::runtime {
namespace {

bool ReadsPacked(const Lowering& lowering, const Node& matmul, const ConstantMatrix& constant) {
  if (constant.format != nullptr)
    return constant.format->holds == DType::kBFloat16 && RoundsToBf16(lowering, matmul);
  return kernels::OneDnnReadsPanels(constant.depth, constant.columns,
                                    kernels::PackedMatrix::Of(1, 1).width);
}

Arrays LowerMatmul(Lowering& lowering, const Group& group) {
  std::optional<ConstantMatrix> constant = ConstantMatrix::Of(lowering, group.call());
  if (constant && constant->format != nullptr && !constant->format->holds) return {};
  if (constant && !ReadsPacked(lowering, group.call(), *constant)) constant.reset();
  MatmulCall call(lowering, group, constant);
  // Panels need a product without a batch.
  if (call.problem.panel_width != 0 && call.problem.batch_rank() != 0)
    call = {lowering, group, std::nullopt};
  const bool fuses = group.epilogue.activation.suits_onednn();
  if (!fuses) call.problem.epilogue = {};
  kernels::KernelPtr kernel = kernels::PrepareOneDnnMatmul(call.problem, lowering.threads());
  if (kernel == nullptr) return {};
  Array out = std::move(call).Emit(lowering, group, std::move(kernel));
  return fuses ? Arrays{out} : lowering.ApplyEpilogue(group, std::move(out));
}

ISOTRACE_EARLY const OneDnnRule kMatmul({"matmul", TakesF32, LowerMatmul, Placement::kProduct});

}  // namespace
}  // namespace isotrace::runtime
