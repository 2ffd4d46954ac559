// Matrix products.
#include <algorithm>
#include <utility>

#include "isotrace/kernels/simd/gemm/gemm.h"
#include "isotrace/kernels/simd/gemm/typed.h"
#include "isotrace/runtime/lower/products.h"
#include "isotrace/runtime/lower/rules.h"
#include "isotrace/runtime/lower/simd/narrow_products.h"

namespace isotrace::runtime {
namespace {

// The classes of shapes in which //benchmarks/kernels:matmul shows our kernel level with oneDNN's
// or ahead: packed weights, and products so small that oneDNN's fixed cost counts.
bool IsFastest(const kernels::Matmul& matmul) {
  constexpr int64_t kLongestSide = 512;
  constexpr int64_t kSmallProduct = 1 << 21;
  return matmul.panel_width != 0 || (std::max(matmul.n(), matmul.k()) <= kLongestSide &&
                                     matmul.m() <= kSmallProduct / (matmul.n() * matmul.k()));
}

// A batch of these is better as a loop along the batch.
bool AreTinyProducts(const Node& call) {
  constexpr double kTiny = 64;
  double volume = 1;
  for (const SymInt& size :
       {call.type().size(-2), call.type().size(-1), call.input(0)->type().size(-1)})
    volume *= static_cast<double>(size.range().max);
  return call.input(1)->type().rank() > 2 && volume <= kTiny;
}

// KernelDecompositions widens narrow dtypes, and makes a loop of any other that is declined.
bool TakesMatmul(const Node& call) {
  const Type& type = call.type();
  return ByteSize(type.dtype()) >= 4 && !type.size(-1).Is(1) && !AreTinyProducts(call) &&
         (TakesF32(call) || !type.size(-2).Is(1));
}

Arrays LowerMatmul(Lowering& lowering, const Group& group) {
  if (!TakesF32(group.call())) {
    MatmulCall call(lowering, group, std::nullopt);
    kernels::KernelPtr kernel =
        kernels::PrepareTypedGemm(call.out.dtype, call.problem, lowering.threads());
    return {std::move(call).Emit(lowering, group, std::move(kernel))};
  }
  if (Arrays result = LowerNarrowProduct(lowering, group); !result.empty()) return result;
  MatmulCall call(lowering, group, ConstantMatrix::Of(lowering, group.call()));
  // oneDNN would apply such an activation in a pass of its own.
  if (call.problem.rounds_to_bf16 ||
      (!IsFastest(call.problem) && group.epilogue.activation.suits_onednn())) {
    if (Arrays result = lowering.PassOn(SimdProvider(), group); !result.empty()) return result;
  }
  kernels::KernelPtr kernel = kernels::PrepareGemm(call.problem, lowering.threads());
  return {std::move(call).Emit(lowering, group, std::move(kernel))};
}

ISOTRACE_EARLY const SimdRule kMatmul({"matmul", TakesMatmul, LowerMatmul, Placement::kProduct});

}  // namespace
}  // namespace isotrace::runtime
