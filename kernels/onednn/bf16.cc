#include "isotrace/kernels/onednn/bf16.h"

#ifdef ISOTRACE_ONEDNN
#include "oneapi/dnnl/dnnl.h"
#endif

namespace isotrace::kernels {

Bf16Unit Bf16UnitOfProcessor() {
#if defined(ISOTRACE_ONEDNN) && defined(__x86_64__)
  // An instruction set's number has the bits of those that it includes.
  const auto has = [](dnnl_cpu_isa_t isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; };
  if (has(dnnl_cpu_isa_avx512_core_amx)) return Bf16Unit::kTiles;
  if (has(dnnl_cpu_isa_avx512_core_bf16)) return Bf16Unit::kVectors;
#endif
  return Bf16Unit::kNone;
}

}  // namespace isotrace::kernels
