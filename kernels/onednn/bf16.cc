#include "isotrace/kernels/onednn/bf16.h"

#include "oneapi/dnnl/dnnl.h"

namespace isotrace::kernels {

Bf16Unit Bf16UnitOfProcessor() {
  // An instruction set's number has the bits of those that it includes.
  const auto has = [](dnnl_cpu_isa_t isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; };
  if (has(dnnl_cpu_isa_avx512_core_amx)) return Bf16Unit::kTiles;
  return has(dnnl_cpu_isa_avx512_core_bf16) ? Bf16Unit::kVectors : Bf16Unit::kNone;
}

}  // namespace isotrace::kernels
