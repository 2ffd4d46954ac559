// The kernels of the primitives of linear algebra that gain most from vectors, in f32 and f64.
#ifndef ISOTRACE_KERNELS_SIMD_LINALG_LINALG_H_
#define ISOTRACE_KERNELS_SIMD_LINALG_LINALG_H_

#include <cstdint>

#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"

namespace isotrace::kernels {

// The first operand. It is not empty.
struct Matrices {
  DType dtype;
  int64_t count, rows, columns;
};

struct Elimination {
  enum class Kind : uint8_t { kCholesky, kLu, kSolve, kLowerSolve, kUpperSolve };

  Kind kind;
  Matrices a;
  int64_t sides = 0;  // Right-hand ones.
  bool unit = false;
};

KernelPtr PrepareElimination(const Elimination& job, const Threads& threads);

struct Svd {
  Matrices a;
  bool vectors, full;
};

KernelPtr PrepareSvd(const Svd& job, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_LINALG_LINALG_H_
