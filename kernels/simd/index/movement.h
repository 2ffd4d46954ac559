// Kernels that move elements: strided copies, and gathering and scattering of slices.
#ifndef ISOTRACE_KERNELS_SIMD_INDEX_MOVEMENT_H_
#define ISOTRACE_KERNELS_SIMD_INDEX_MOVEMENT_H_

#include <cstddef>
#include <cstdint>

#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"

namespace isotrace::kernels {

// Copies between two layouts of the same sizes, none of which is 0.
KernelPtr PrepareCopy(DType dtype, const Layout& from, const Layout& to, const Threads& threads);

// A dense table [outer, size, inner], and dense slices [outer, indices, inner] of it that dense
// i64 indices choose. An index outside [0, size) throws.
struct Slices {
  int64_t dim = 0;  // For messages.
  int64_t outer = 1;
  int64_t size = 0;
  int64_t indices = 0;
  int64_t inner = 1;
};

// The operands are the table, the indices and the slices.
KernelPtr PrepareIndexSelect(DType dtype, const Slices& slices, const Threads& threads);

// Each goes in the indices' order. The operands are the indices, the slices and the table, which is
// updated. Adding is for f32.
KernelPtr PrepareIndexAdd(const Slices& slices, const Threads& threads);
KernelPtr PrepareIndexCopy(DType dtype, const Slices& slices, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_INDEX_MOVEMENT_H_
