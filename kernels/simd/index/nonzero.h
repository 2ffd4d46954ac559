// The coordinates of the true elements of an array.
#ifndef ISOTRACE_KERNELS_SIMD_INDEX_NONZERO_H_
#define ISOTRACE_KERNELS_SIMD_INDEX_NONZERO_H_

#include <cstdint>

#include "isotrace/kernels/core/buffer.h"
#include "isotrace/kernels/core/kernel.h"

namespace isotrace::kernels {

// From dense bools of `sizes` to i64 [count, rank], padded with -1. None of these is 0.
KernelPtr PrepareNonzero(const Extents& sizes, int64_t count, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_INDEX_NONZERO_H_
