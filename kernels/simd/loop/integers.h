// Arithmetic and comparisons on i64, which is what masks and positions are made with.
#ifndef ISOTRACE_KERNELS_SIMD_LOOP_INTEGERS_H_
#define ISOTRACE_KERNELS_SIMD_LOOP_INTEGERS_H_

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"
#include "isotrace/kernels/simd/loop/fused.h"

namespace isotrace::kernels {

// The operands are a and b, which have the same sizes, and a row-major result: i64, which wraps
// around, or bool. Null for an opcode that is no sum, product, extreme or comparison.
KernelPtr PrepareIntegerOp(Opcode opcode, const Layout& a, const Layout& b);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LOOP_INTEGERS_H_
