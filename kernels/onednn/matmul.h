// Matrix products on oneDNN.
#ifndef ISOTRACE_KERNELS_ONEDNN_MATMUL_H_
#define ISOTRACE_KERNELS_ONEDNN_MATMUL_H_

#include "isotrace/kernels/core/kernel.h"
#include "isotrace/kernels/core/matmul.h"

namespace isotrace::kernels {

// Null if oneDNN has no implementation for these layouts and this epilogue, or only its reference
// one. Preparing sizes that are not in oneDNN's cache generates code, which takes about a
// millisecond. The only format that it reads is bf16, if it may round to that.
KernelPtr PrepareOneDnnMatmul(const Matmul& matmul, const Threads& threads);

// Whether our panels of f32 weights have no padding, and so are one of oneDNN's blocked formats.
bool OneDnnReadsPanels(int64_t depth, int64_t columns, int64_t panel_width);

}  // namespace isotrace::kernels

#endif  // ISOTRACE_KERNELS_ONEDNN_MATMUL_H_
