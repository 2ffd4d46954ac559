// The description of an f32 matrix product, which oneDNN's kernel and our own both take.
#ifndef ISOTRACE_KERNELS_CORE_MATMUL_H_
#define ISOTRACE_KERNELS_CORE_MATMUL_H_

#include <cstdint>

#include "isotrace/kernels/core/epilogue.h"
#include "isotrace/kernels/core/layout.h"

namespace isotrace::kernels {

struct WeightFormat;

// The operands are a, b, those of the epilogue, and the output. No size is 0.
struct Matmul {
  Layout a;    // [batch..., m, k]
  Layout b;    // [batch..., k, n], with the same batch sizes.
  Layout out;  // [batch..., m, n], with dense rows.
  // If not 0, b is one matrix in panels of this width (simd/gemm/packed.h), whatever its strides.
  int64_t panel_width = 0;
  Epilogue epilogue;
  // Of the panels, or null for f32.
  const WeightFormat* format = nullptr;
  // The kernel may round a and b so. Sums stay f32.
  bool rounds_to_bf16 = false;

  size_t batch_rank() const { return out.rank() - 2; }
  int64_t m() const { return out.sizes[batch_rank()]; }
  int64_t n() const { return out.sizes.back(); }
  int64_t k() const { return a.sizes.back(); }
  int64_t batches() const { return out.numel() / (m() * n()); }
};

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_CORE_MATMUL_H_
