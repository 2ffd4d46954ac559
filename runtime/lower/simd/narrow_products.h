// Matmuls and convolutions that multiply integers or bf16.

#ifndef ISOTRACE_RUNTIME_LOWER_SIMD_NARROW_PRODUCTS_H_
#define ISOTRACE_RUNTIME_LOWER_SIMD_NARROW_PRODUCTS_H_

#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

// Declines unless the first operand may be rounded, and the second is weights of that kind.
Arrays LowerNarrowProduct(Lowering& lowering, const Group& group);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_SIMD_NARROW_PRODUCTS_H_
