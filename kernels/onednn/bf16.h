// What the processor has for products of bf16.

#ifndef ISOTRACE_KERNELS_ONEDNN_BF16_H_
#define ISOTRACE_KERNELS_ONEDNN_BF16_H_

#include <cstdint>

namespace isotrace::kernels {

enum class Bf16Unit : uint8_t { kNone, kVectors, kTiles };

// As far as oneDNN may use it, which ONEDNN_MAX_CPU_ISA limits.
Bf16Unit Bf16UnitOfProcessor();

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_ONEDNN_BF16_H_
