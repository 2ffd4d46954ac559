// Matmuls and convolutions that multiply integers.

#ifndef ISOTRACE_RUNTIME_LOWER_SIMD_INTEGER_PRODUCTS_H_
#define ISOTRACE_RUNTIME_LOWER_SIMD_INTEGER_PRODUCTS_H_

#include "isotrace/runtime/lower/lowering.h"

namespace isotrace::runtime {

// Declines unless the first operand may be rounded to 8 bits, and the second is integer weights.
Arrays LowerIntegerProduct(Lowering& lowering, const Group& group);

}  // namespace isotrace::runtime

#endif  // ISOTRACE_RUNTIME_LOWER_SIMD_INTEGER_PRODUCTS_H_
