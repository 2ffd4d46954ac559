#include "isotrace/runtime/lower/precision.h"

#include "isotrace/kernels/onednn/bf16.h"
#include "isotrace/kernels/simd/quant/narrow_gemm.h"

namespace isotrace::runtime {

CompileOptions::Compute UsefulCompute(CompileOptions::Compute wanted) {
  using enum CompileOptions::Compute;
  if (wanted == kBFloat16 && kernels::Bf16UnitOfProcessor() != kernels::Bf16Unit::kNone)
    return wanted;
  return wanted == kInt8 && kernels::MultipliesIntegersFast() ? wanted : kFloat32;
}

}  // namespace isotrace::runtime
