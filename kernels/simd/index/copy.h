// Strided copies.
#ifndef ISOTRACE_KERNELS_SIMD_INDEX_COPY_H_
#define ISOTRACE_KERNELS_SIMD_INDEX_COPY_H_

#include <cstdint>

#include "absl/types/span.h"
#include "isotrace/ir/dtype.h"
#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/layout.h"

namespace isotrace::kernels {

// Two layouts of the same sizes, none of which is 0. The strides of `from` may be negative.
struct CopyPart {
  Layout from;
  Layout to;
  int64_t offset = 0;  // Of `to` in the output, in elements.
};

// The operands are an input for each part, and the output.
KernelPtr PrepareCopy(DType dtype, absl::Span<const CopyPart> parts, const Threads& threads);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_SIMD_INDEX_COPY_H_
